// A program for the TypeScript SDK. Its arguments are the SDK's URL and the executable to run.

const { query, tool, createSdkMcpServer } = await import(process.argv[2])
const seen = []
const greet = tool('greet', 'Greets', {}, async () => ({ content: [{ type: 'text', text: 'hello' }] }))
const options = {
  pathToClaudeCodeExecutable: process.argv[3],
  mcpServers: { own: createSdkMcpServer({ name: 'own', tools: [greet] }) },
  hooks: { PreToolUse: [{ hooks: [async event => (seen.push(`hook ${event.tool_name}`), {})] }] },
  canUseTool: async (name, input) => {
    seen.push(`ask ${name}`)
    return name === 'Write' ? { behavior: 'deny', message: 'no' } : { behavior: 'allow', updatedInput: input }
  },
}
for await (const message of query({ prompt: 'go', options })) {
  if (message.type === 'result') seen.push(message.result)
}
console.log(JSON.stringify(seen))
