"""The Python SDK. The argument is the executable to run."""

import asyncio
import json
import sys

import claude_agent_sdk as sdk


@sdk.tool("add", "Adds", {"a": int, "b": int})
async def add(arguments):
    return {"content": [{"type": "text", "text": f"sum {arguments['a'] + arguments['b']}"}]}


async def main():
    seen = []

    async def decide(tool, arguments, context):
        seen.append(f"ask {tool}")
        return sdk.PermissionResultAllow()

    async def hook(event, call, context):
        seen.append(f"hook {event['tool_name']}")
        return {}

    options = sdk.ClaudeAgentOptions(
        cli_path=sys.argv[1],
        env={"ENABLE_TOOL_SEARCH": "false"},
        mcp_servers={"own": sdk.create_sdk_mcp_server("own", tools=[add])},
        can_use_tool=decide,
        hooks={"PreToolUse": [sdk.HookMatcher(hooks=[hook])]},
    )
    async with sdk.ClaudeSDKClient(options) as client:
        assert (await client.get_server_info())["models"]
        await client.query("go")
        seen.append([message async for message in client.receive_response()][-1].result)
    async for message in sdk.query(
        prompt="once", options=sdk.ClaudeAgentOptions(cli_path=sys.argv[1])
    ):
        seen += [message.result] if isinstance(message, sdk.ResultMessage) else []
    print(json.dumps(seen))


asyncio.run(main())
