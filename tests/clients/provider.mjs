// The AI SDK's provider for Claude Code. The argument is the executable to run.

import { generateText, jsonSchema, Output, streamText } from 'ai'
import { claudeCode } from 'ai-sdk-provider-claude-code'

const model = claudeCode('sonnet', { pathToClaudeCodeExecutable: process.argv[2] })
const schema = jsonSchema({ type: 'object', properties: { a: { type: 'integer' } }, required: ['a'] })

const { text, usage } = await generateText({ model, prompt: 'whole' })
let streamed = ''
for await (const piece of streamText({ model, prompt: 'in pieces' }).textStream) streamed += piece
const { output } = await generateText({ model, prompt: 'as an object', output: Output.object({ schema }) })
console.log(JSON.stringify({ text, tokens: usage.inputTokens, streamed, output }))
