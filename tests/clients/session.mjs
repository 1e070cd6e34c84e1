// The TypeScript SDK. The arguments are the executable to run, and the configuration of a server.

import { query } from '@anthropic-ai/claude-agent-sdk'

const [pathToClaudeCodeExecutable, servers] = process.argv.slice(2)
let send
async function* prompts() {
  for (;;) {
    const content = await new Promise(resolve => (send = resolve))
    if (!content) return
    yield { type: 'user', message: { role: 'user', content }, parent_tool_use_id: null }
  }
}
const options = {
  pathToClaudeCodeExecutable,
  mcpServers: JSON.parse(servers).mcpServers,
  allowedTools: ['mcp__lab'],
  settings: { outputStyle: 'Explanatory' },
  agents: { helper: { description: 'Helps', prompt: 'Help.' } },
  agentProgressSummaries: true,
  includePartialMessages: true,
}
const session = query({ prompt: prompts(), options })

async function turn(content) {
  send(content)
  const seen = []
  while (seen.at(-1)?.type !== 'result') seen.push((await session.next()).value)
  return seen
}

const about = await session.initializationResult()
const first = await turn('one')
await session.setModel('haiku')
await session.applyFlagSettings({ language: 'Welsh' })
await session.setMaxThinkingTokens(0)
const changed = await session.setMcpServers({ second: options.mcpServers.lab })
const second = await turn('two')
const [model] = Object.values(first.at(-1).modelUsage)
console.log(JSON.stringify({
  hasModels: about.models.some(each => each.value === 'haiku'),
  hasAgent: about.agents.some(each => each.name === 'helper'),
  style: about.output_style,
  key: [about.account.apiKeySource, first.find(each => each.subtype === 'init').apiKeySource],
  tokens: first.find(each => each.type === 'assistant').message.usage.input_tokens,
  window: model.contextWindow,
  results: [first.at(-1).result, second.at(-1).result],
  added: changed.added,
}))
send()
for await (const _ of session);
