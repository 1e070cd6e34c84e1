"""The library, with the names and shapes of the official Claude Agent SDK."""

from claude_tmux.errors import (
    ClaudeSDKError as ClaudeSDKError,
    ClaudeTmuxError as ClaudeTmuxError,
    CLIConnectionError as CLIConnectionError,
    CLIJSONDecodeError as CLIJSONDecodeError,
    CLINotFoundError as CLINotFoundError,
    ControlError as ControlError,
    ProcessError as ProcessError,
    ResultError as ResultError,
    RunTimeoutError as RunTimeoutError,
    StartupError as StartupError,
    UsageError as UsageError,
)
from claude_tmux.protocol.question import Question as Question
from claude_tmux.sdk.client import ClaudeSDKClient as ClaudeSDKClient
from claude_tmux.sdk.hooks import (
    BaseHookInput as BaseHookInput,
    HookCallback as HookCallback,
    HookContext as HookContext,
    HookEvent as HookEvent,
    HookInput as HookInput,
    HookJSONOutput as HookJSONOutput,
    HookMatcher as HookMatcher,
    NotificationHookInput as NotificationHookInput,
    PermissionRequestHookInput as PermissionRequestHookInput,
    PostToolUseFailureHookInput as PostToolUseFailureHookInput,
    PostToolUseHookInput as PostToolUseHookInput,
    PreCompactHookInput as PreCompactHookInput,
    PreToolUseHookInput as PreToolUseHookInput,
    StopHookInput as StopHookInput,
    SubagentStartHookInput as SubagentStartHookInput,
    SubagentStopHookInput as SubagentStopHookInput,
    UserPromptSubmitHookInput as UserPromptSubmitHookInput,
)
from claude_tmux.sdk.messages import (
    AssistantMessage as AssistantMessage,
    ContentBlock as ContentBlock,
    ConversationResetMessage as ConversationResetMessage,
    HookEventMessage as HookEventMessage,
    Message as Message,
    RateLimitEvent as RateLimitEvent,
    RateLimitInfo as RateLimitInfo,
    ResultMessage as ResultMessage,
    ServerToolResultBlock as ServerToolResultBlock,
    ServerToolUseBlock as ServerToolUseBlock,
    StreamEvent as StreamEvent,
    SystemMessage as SystemMessage,
    TaskNotificationMessage as TaskNotificationMessage,
    TaskProgressMessage as TaskProgressMessage,
    TaskStartedMessage as TaskStartedMessage,
    TaskUpdatedMessage as TaskUpdatedMessage,
    TextBlock as TextBlock,
    ThinkingBlock as ThinkingBlock,
    ToolResultBlock as ToolResultBlock,
    ToolUseBlock as ToolUseBlock,
    UserMessage as UserMessage,
)
from claude_tmux.sdk.oneshot import query as query, run as run
from claude_tmux.sdk.options import (
    AgentDefinition as AgentDefinition,
    ClaudeAgentOptions as ClaudeAgentOptions,
    EffortLevel as EffortLevel,
    McpServerConfig as McpServerConfig,
    SettingSource as SettingSource,
)
from claude_tmux.sdk.permissions import (
    CanUseTool as CanUseTool,
    PermissionMode as PermissionMode,
    PermissionResult as PermissionResult,
    PermissionResultAllow as PermissionResultAllow,
    PermissionResultDeny as PermissionResultDeny,
    PermissionRuleValue as PermissionRuleValue,
    PermissionUpdate as PermissionUpdate,
    ToolPermissionContext as ToolPermissionContext,
)
from claude_tmux.sdk.runs import (
    RunInfo as RunInfo,
    RunState as RunState,
    detach as detach,
    find_run as find_run,
    list_runs as list_runs,
    stop_daemon as stop_daemon,
)
from claude_tmux.sdk.store import SessionStore as SessionStore
from claude_tmux.sdk.tools import (
    McpSdkServerConfig as McpSdkServerConfig,
    SdkMcpTool as SdkMcpTool,
    ToolAnnotations as ToolAnnotations,
    create_sdk_mcp_server as create_sdk_mcp_server,
    tool as tool,
)
