// The relay: tells the host what Claude Code does, and carries out its orders. It decides nothing.
//
//   POST /events/N    piece N of a stream of JSON lines. An event with an `id` is a question.
//   POST /answer/ID   the answer to that question, in an array.
//   POST /orders      calls to make; each one's outcome goes back as a `done` event.
//
// A body holds 4 MiB and a fetch lasts ten minutes, so lines are cut anywhere, and a response
// with status 206 means "ask again for the rest". The events are typed in rules/events.py.
//
// Claude Code reads this file before it runs it: `$` may go only to a named function here, and
// the first argument of `on` must be a literal. It skips a hook that throws, so each hook that can
// refuse has a `.catch` that fails closed.

const PIECE = 1_000_000 // UTF-16 units, at most three bytes each
const GONE = 'claude-tmux is no longer running'
const WITHDRAWN = 'claude-tmux withdrew this prompt'
const OVERSIZED = 'Your message was too long to send'
const DOORS = ['prompt', 'response', 'tool-result', 'tool-message', 'delivery', 'hook-context',
  'note', 'compaction', 'notice', 'queue']
// Each post costs Claude Code a few milliseconds, so these wait a moment for company.
const UNHURRIED = ['row', 'tool.done', 'tool.run', 'step', 'step.end', 'agent', 'turn.start']
const MOMENT = 50 // milliseconds
const GOES_ON = ['clear', 'resume'] // why a conversation may end while its process does not
const SOURCES = ['policy', 'flag', 'local', 'project', 'user']
const ALWAYS_HEARD = ['SessionStart', 'UserPromptSubmit', 'PermissionRequest', 'PostToolBatch', 'Stop']

const IS_SPARE = false // relay_files.py changes this, and fills in `setVariables`

let host // { url, init }
let onConnect
const connected = new Promise(resolve => (onConnect = resolve))
let hadPrompt = false
let areDue = {} // by event, answers that the host has given ahead of `isDue`
let mayHaveHooks = false // the user's that were not there at the start: a skill's, or newly added
let plan = { asks: [], hears: [], agentTypes: {} } // which hooks the host wants: see rules/plan.py
let outbox = ''
let awaited = false // the outbox holds a question, an outcome or the end of a turn
let due = false // it holds what should go next
let wake = () => {}
let questions = 0
let turnId // the main loop's
let usageAtStop
let halted = false // the host refused a request of this turn
let hearsHooks = false // managed policy keeps the settings hooks' events from us
let unlisted = false // the prompt that is being submitted stays out of the up-arrow history
let released = false // the conversation now belongs to a person, and we only report on it
let attended = false // what is submitted is a person's own prompt
let swapped = true // the latest prompt came from the host
let holding = false // no tool call may be judged, since the permission mode is changing
let wakeJudged = () => {}
const judging = new Set() // tool calls whose check has begun, and that have not run or been refused
const spawning = new Set() // calls that may find an agent of `plan.agentTypes`, hidden otherwise
let wakeToEnd = () => {}
const toEnd = [] // commands that outlived an aborted turn
const callers = new Map() // the subagent that made each running tool call
const doubted = new Set() // tool calls that the permission check did not simply allow

// The wire

async function post($, path, body) {
  const init = { ...host.init, method: 'POST', body, timeoutMs: 600_000 }
  const response = await $.http.fetch(host.url + path, init)
  if (!response.ok) throw new Error(GONE)
  return response
}

async function receive($, path) {
  for (let text = ''; ; ) {
    const response = await post($, path)
    text += response.text
    if (response.status !== 206) return JSON.parse(text)
  }
}

function tell(type, fields, isUnhurried = UNHURRIED.includes(type)) {
  outbox += JSON.stringify({ ...fields, type, at: Date.now() }) + '\n'
  awaited ||= Boolean(fields?.id) || ['ready', 'done', 'turn.end', 'lost'].includes(type)
  due ||= awaited || !isUnhurried
  wake()
}

// The hook makes its own fetch, because only then does waiting not count against its 10 seconds.
function ask($, type, fields) {
  const id = ++questions
  tell(type, { ...fields, id })
  return receive($, `/answer/${id}`).then(([answer]) => answer)
}

// Events gather behind the post in flight, unless one is awaited. The host puts pieces in order.
async function sendEvents($) {
  let inFlight = 0
  let moment
  for (let number = 0; ; number++) {
    while (!outbox || !due || (inFlight && !awaited)) {
      if (outbox && !due) moment ??= $.clock.sleep(MOMENT).finally(() => ((due = !!outbox), (moment = null), wake()))
      await new Promise(resolve => (wake = resolve))
    }
    const splitsPair = outbox.codePointAt(PIECE - 1) > 0xffff
    const piece = outbox.slice(0, splitsPair ? PIECE - 1 : PIECE)
    outbox = outbox.slice(piece.length)
    awaited = false
    due = !!outbox
    inFlight++
    postUntilHeard($, `/events/${number}`, piece).finally(() => (inFlight--, wake()))
  }
}

// The host waits for each piece in turn, so one that was lost would hold up all the rest.
async function postUntilHeard($, path, body) {
  while (!(await post($, path, body).catch(() => released))) await $.clock.sleep(100)
}

async function takeOrders($) {
  const calls = {
    'prompt.fill': text => $.prompt.fill({ text }).then(box => box.isFilled),
    'prompt.submit': (text, wait) =>
      $.prompt.submit({ text, wait, asUser: true }).then(({ drop }) => drop),
    'prompt.read': () => $.prompt.read().then(box => box.text),
    'command.list': () => $.command.list(),
    'command.run': (command, args) => $.command.run({ command, args }),
    'tool.list': () => $.tool.list().then(tools => tools.map(tool => tool.name)),
    'tool.call': call => $.tool.call(call),
    'mcp.connect': server => $.mcp.connect(server),
    'mcp.call': (server, tool, args) => $.mcp.call(server, tool, args),
    'tools.hold': hold => ((holding = hold), judging.size),
    'tools.judged': async () => {
      while (judging.size) await new Promise(resolve => (wakeJudged = resolve))
    },
    'agent.register': spec => $.agent.register(spec).then(({ agent }) => agent),
    'turn.abort': turnId => $.turn.abort({ turnId }),
    'session.append': (type, text) =>
      $.session.append({ message: { type, content: [{ type: 'text', text }] } }),
    'session.cwd': () => $.session.cwd(),
    'session.id': () => $.session.id(),
    'session.info': () => $.session.info(),
    'session.handles': id => $.session.messages({ id }).then(rows => rows.map(row => row.handle)),
    'session.rewind': async (id, kept) =>
      $.session.load({ id, messages: (await $.session.messages({ id })).slice(0, kept) }),
    'session.resume': (id, answers) => {
      mayHaveHooks = true
      areDue = answers
      return $.session.load({ id }).finally(() => (areDue = {}))
    },
    variables: values => setVariables($, values),
    'session.model': () => $.session.model(),
    'session.usage': args => $.session.usage(args),
    'settings.read': key => $.settings.read({ key }),
    attend: value => (attended = value),
    release: async variables => {
      await Promise.all([
        $.env.set('CLAUDE_CODE_DISABLE_TERMINAL_TITLE', variables.CLAUDE_CODE_DISABLE_TERMINAL_TITLE),
        $.env.set('CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION', variables.CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION),
        $.env.set('CLAUDE_CODE_ENABLE_AWAY_SUMMARY', variables.CLAUDE_CODE_ENABLE_AWAY_SUMMARY),
        $.env.set('CLAUDE_CODE_DISABLE_FILE_CHECKPOINTING', variables.CLAUDE_CODE_DISABLE_FILE_CHECKPOINTING),
        $.env.set('CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS', variables.CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS),
        $.env.set('DISABLE_COST_WARNINGS', variables.DISABLE_COST_WARNINGS),
      ])
      released = attended = true
      $.ui.invalidate('tool.offer')
    },
  }
  for (;;) {
    for (const { order, call, args } of await receive($, '/orders')) {
      new Promise(resolve => resolve(calls[call](...args)))
        .then(value => tell('done', { order, value }))
        .catch(error => tell('done', { order, error: String(error) }))
    }
  }
}

// Each variable's name must be spelled out here.
function setVariables($, values) {
  return Promise.all([/* variables */])
}

// A hook of an aborted turn may call no tool, so it has this loop do it.
async function endCommands($) {
  for (;;) {
    while (!toEnd.length) await new Promise(resolve => (wakeToEnd = resolve))
    const [task, done] = toEnd.shift()
    $.tool.call({ tool: 'TaskStop', task_id: task }).then(done, done)
  }
}

async function connect($) {
  const [, token, address] = (await $.env.get('CLAUDE_TMUX_RELAY')).match(/(\S+) (.+)/s)
  await $.env.set('CLAUDE_TMUX_RELAY', undefined) // tools inherit the environment
  const headers = { token } // and not in the URL, which Claude Code's debug log shows
  if (address.startsWith('/')) {
    host = { url: 'http://relay', init: { headers, socketPath: address } }
  } else {
    // Over TCP a proxy would see the prompt, and settings can override the launcher's NO_PROXY.
    const bypass = [(await $.env.get('no_proxy')) ?? (await $.env.get('NO_PROXY')), '127.0.0.1']
    await $.env.set('NO_PROXY', bypass.filter(Boolean).join())
    await $.env.set('no_proxy', bypass.filter(Boolean).join())
    host = { url: `http://${address}`, init: { headers } }
  }
  onConnect()
  sendEvents($).catch(() => {})
  takeOrders($).catch(error => tell('lost', { error: String(error) }))
  endCommands($).catch(() => {})
}

// The hooks

async function cost($) {
  return (await $.session.usage()).cost?.usd
}

// The history gets a prompt after the user's hooks, and before the conversation does. The variable
// also stops the transcript, so it is set for no longer than that.
async function pauseHistory($) {
  if (unlisted) await $.env.set('CLAUDE_CODE_SKIP_PROMPT_HISTORY', '1')
}

async function resumeHistory($) {
  if (!unlisted) return
  unlisted = false
  await $.env.set('CLAUDE_CODE_SKIP_PROMPT_HISTORY', undefined)
}

async function defaultModes($) {
  const modes = {}
  await Promise.all(SOURCES.map(async source => {
    modes[source] = (await $.settings.read({ source }))?.permissions?.defaultMode
  }))
  return modes
}

// What is submitted is only a placeholder: the host has the prompt. While it waits, we are parked.
async function swapPrompt($, e, next) {
  swapped = !attended
  if (attended) return next(e)
  const aborted = new Promise(resolve => next.signal.addEventListener('abort', () => resolve(null)))
  const prompt = await Promise.race([ask($, 'parked', { text: e.text }), aborted])
  if (prompt === null || next.signal.aborted) {
    tell('unparked', { text: e.text })
    return { drop: WITHDRAWN }
  }
  tell('taken')
  hadPrompt = true
  unlisted = prompt.unlisted
  plan.asksFirst ||= prompt.asksFirst
  if (!hearsHooks) await pauseHistory($)
  const outcome = await next({ ...e, text: prompt.text }).finally(() => resumeHistory($))
  tell('submitted', { drop: outcome.drop }, !outcome.drop)
  return outcome
}

async function stopOversized($, e, next) {
  if (!released && !e.agentId) {
    tell('oversized')
    await $.turn.abort({ turnId }).catch(() => {}) // it may be over already
  }
  return next(e)
}

async function relaySettingsHook($, e, next) {
  const name = next.event.slice('classic.'.length)
  hearsHooks = true
  if (name === 'Stop' && halted && !released) return {}
  const asks = released ? name === 'PermissionRequest' : plan.asks.includes(name)
  const { prompt, tool_calls, tool_response, last_assistant_message, ...brief } = e
  if ([...plan.hears, 'SessionStart', 'PermissionRequest'].includes(name)) {
    tell('hook.start', { name, input: brief })
  }
  const began = Date.now()
  const result = await next(e)
  // By the end of the turn Claude Code is busy drawing, and would be slow to say.
  if (name === 'Stop') usageAtStop = $.session.usage()
  const input = name === 'PreToolUse' ? { ...e, agentId: callers.get(e.tool_use_id) } : e
  if (!asks) tell('hook', { name, input: brief, result, began }, name !== 'SessionStart')
  const outcome = asks ? await ask($, 'hook', { name, input, result, began }) : result
  if (name === 'UserPromptSubmit') await pauseHistory($)
  return outcome
}

// The user's hooks could fire before a spare has a caller. The host holds them, or skips them.
async function isDue($, e) {
  if (!IS_SPARE || hadPrompt) return true
  await connected
  return areDue[e.hook_event_name] ?? ask($, 'early', { name: e.hook_event_name })
}

async function ifDue($, e, next) {
  return (await isDue($, e)) ? next(e) : {}
}

function failClosed($, e, next) {
  if (released) return next(e)
  if (next.event === 'classic.PermissionRequest') return { decision: { behavior: 'deny', message: GONE } }
  return next.event === 'classic.PreToolUse' ? { deny: GONE } : next(e)
}

function noResponse({ turnId, index }) {
  return { turnId, index, answer: '', toolUses: [], stopReason: 'end_turn', usage: null }
}

async function* relayRequest($, e, next) {
  if (released) return yield* next(e)
  const { index, model, agentId } = e
  const step = { index, model, agentId, cost: await cost($) }
  const verdict = plan.asksFirst ? await ask($, 'step', step).catch(() => false) : (tell('step', step), true)
  if (!verdict) {
    halted ||= !agentId
    return noResponse(e)
  }
  if (verdict.chunks) {
    yield* verdict.chunks
    return { ...noResponse(e), ...verdict.result }
  }
  const response = next(e)
  for await (const chunk of response) {
    if (plan.chunks && !agentId && chunk.kind !== 'engine') {
      tell('chunk', { ...chunk, id: undefined, call: chunk.id })
    }
    yield chunk
  }
  const result = await response.result
  tell('step.end', { agentId, usage: result.usage, cost: await cost($) })
  return result
}

export function register(on) {
  on('session.start', async ($, e, next) => {
    const [{ version }, info, modes, hooks] = await Promise.all([
      $.session.version(), $.session.info(), defaultModes($), $.settings.read({ key: 'hooks' }), connect($),
    ])
    plan = await ask($, 'hello', { ...info, version, modes, hooks: Object.keys(hooks ?? {}) })

    if (info.agentType) {
      on('command.run', { origin: { kind: 'composer' } }, ($, e, next) =>
        attended ? next(e) : (tell('preface', { text: `/${e.command} ${e.args}`.trim() }), {}))
    }
    on('tool.offer', { tool: plan.hiddenTools }, ($, e, next) =>
      released ? next(e) : { isOffered: false })

    // The rest cost time, so they exist only when the run needs them.
    // Between a tag and its end is what relay_files.py leaves out where a release lacks the event.
    // <agent.offer>
    if (plan.hiddenAgents) on('agent.offer', plan.hiddenAgents, () => ({ isOffered: false }))
    for (const agent of Object.values(plan.agentTypes)) {
      on('agent.offer', { agent }, () => ({ isOffered: spawning.size > 0 }))
    }
    if (plan.showsMessages) {
      on('agent.offer', async ($, e, next) => {
        const outcome = await next(e)
        if (outcome.isOffered) tell('agent', { name: e.agent })
        return outcome
      })
    }
    // </agent.offer> <session.compact>
    if (plan.showsMessages) {
      on('session.compact', { trigger: ['manual', 'auto'] }, async ($, e, next) => {
        let result
        tell('compaction', { agentId: e.agentId })
        try {
          return (result = await next(e))
        } finally {
          tell('compaction', { agentId: e.agentId, outcome: result?.messages ? 'success' : 'failed' })
        }
      })
    }
    // </session.compact> <prompt.attachment>
    if (plan.skills) {
      on('prompt.attachment', { type: 'skill_listing' }, async ($, e, next) => {
        const { text } = await next(e)
        return { text: released || e.agentId || !text ? text : await ask($, 'skills', { text }) }
      })
    }
    // </prompt.attachment> <turn.step>
    if (plan.requests) on('turn.step', relayRequest)
    // </turn.step>
    if (plan.checksAllowed || [...plan.asks, ...plan.hears].includes('PostToolBatch')) {
      on('classic.PostToolBatch', relaySettingsHook) // it names the permission mode
    }
    const extra = [...plan.asks, ...plan.hears].filter(name => !ALWAYS_HEARD.includes(name))
    if (extra.length) {
      on('classic.*', ($, e, next) =>
        extra.includes(next.event.slice('classic.'.length)) ? relaySettingsHook($, e, next) : next(e),
      ).catch(failClosed)
    }
    if (plan.tool) {
      on('tool.list', async ($, e, next) => {
        const tools = await next(e)
        return released ? tools : { value: [...tools.value, plan.tool] }
      })
      on('tool.run', { tool: plan.tool.name }, ($, { tool, tool_use_id, agentId, ...input }) =>
        ask($, 'output', { input }))
    }
    return next(e).finally(() => tell('ready'))
  })

  // The host may end Claude Code here, when all that is left is to rewrite .claude.json.
  on('session.end', async ($, e, next) => {
    const outcome = await next(e)
    if (!released && !GOES_ON.includes(e.reason)) await ask($, 'ending', { reason: e.reason, cost: await cost($) })
    return outcome
  })

  // Print mode starts no plugin's monitors.
  on('plugin.register', { tier: ['user', 'append'] }, ($, e, next) => {
    const servers = e.provides.mcpServers.map(server => server.name)
    const hooks = e.provides.hooks.map(hook => hook.event)
    mayHaveHooks ||= hadPrompt
    tell('plugin', { name: e.name, root: e.root, source: e.provenance, version: e.version, servers, hooks })
    return next({ ...e, provides: { ...e.provides, monitors: [] } })
  })

  // At a usage limit Claude Code runs this by itself. Its menu waits for a person, and sells upgrades.
  on('command.run', { command: 'rate-limit-options' }, ($, e, next) => (attended ? next(e) : {}))

  on('prompt.submit', { origin: { kind: 'composer' } }, swapPrompt)
    .catch(($, e, next) => (next.called ? next(e) : { drop: GONE }))

  on('prompt.submit', { origin: { kind: 'task-notification' } }, async ($, e, next) => {
    const outcome = await next(e)
    if (outcome.drop) tell('dropped', { text: e.text, reason: outcome.drop })
    return outcome
  })
  on('prompt.submit', { origin: { kind: 'scheduled-trigger' } }, async ($, e, next) =>
    released || (await ask($, 'scheduled')) ? next(e) : { drop: WITHDRAWN },
  ).catch(($, e, next) => (next.called ? next(e) : { drop: GONE }))

  on('session.append', { door: DOORS }, async ($, e, next) => {
    if (e.door === 'prompt') await resumeHistory($)
    if (e.door === 'notice' && e.message.content[0]?.text?.startsWith(OVERSIZED)) {
      return stopOversized($, e, next)
    }
    if (e.door === 'response' && !e.agentId) usageAtStop = undefined // a hook sent the model back
    const ofPrompt = swapped ? { message: {} } : { isTyped: e.door !== 'queue' } // the host has its own
    tell('row', e.origin?.kind === 'composer' ? { ...e, ...ofPrompt } : e)
    return next(e)
  })
  // The attachment comes before the request. Managed policy shows us only the notice.
  on('session.append', { door: 'attachment', message: { name: 'prompt_as_file' } }, stopOversized)
  on('session.state', ($, e, next) => (tell('state', e), next(e)))
  on('mcp.connect', ($, e, next) => (tell('server', { name: e.server }), next(e)))

  on('turn.start', ($, e, next) => {
    if (!e.agentId) [turnId, halted, usageAtStop] = [e.turnId, false, undefined]
    tell('turn.start', { turnId: e.turnId, agentId: e.agentId })
    return next(e)
  })
  on('turn.complete', async ($, e, next) => {
    const { reason, usage, agentId } = e
    const answer = agentId && e.answer
    const session = agentId ? {} : await ((reason === 'answer' && usageAtStop) || $.session.usage())
    const figures = { usage, cost: session.cost?.usd, window: session.context?.window }
    tell('turn.end', { reason, agentId, answer, ...figures })
    return next(e)
  })
  on('agent.spawn', async ($, e, next) => {
    const subagentType = spawning.has(e.tool_use_id) ? plan.agentTypes[e.subagentType] : e.subagentType
    const outcome = await next({ ...e, subagentType }).finally(() => spawning.delete(e.tool_use_id))
    if (outcome.agentId) tell('spawn', { ...e, agentId: outcome.agentId })
    return outcome
  })
  on('agent.report', async ($, e, next) => {
    const report = await next(e)
    if (released) return report
    const text = [report.warning, report.text].filter(Boolean).join('\n\n')
    const fields = { agentId: e.agentId, status: e.status, text, cost: await cost($) }
    return (await ask($, 'report', fields)) ?? report
  })

  on('tool.check', async ($, e, next) => {
    if (e.tool === plan.tool?.name) return { decision: 'allow' }
    while (holding && e.tool_use_id && !judging.has(e.tool_use_id)) await ask($, 'held')
    if (callers.has(e.tool_use_id)) judging.add(e.tool_use_id)
    const verdict = await next(e)
    const isPlain = verdict.decision === 'allow' && !(plan.checksAllowed || mayHaveHooks || e.agentId)
    if (!e.tool_use_id || isPlain) return verdict
    const check = { ...e, ...verdict }
    const outcome = (released ? tell('tool.check', check) : await ask($, 'tool.check', check)) ?? verdict
    if (outcome.decision !== 'allow') doubted.add(e.tool_use_id)
    return outcome
  }).catch(() => ({ decision: 'deny', reason: GONE }))
  on('tool.judge', async ($, e, next) => {
    const verdict = await next(e)
    if (released || verdict.decision !== 'ask') return verdict
    return ask($, 'tool.judge', { tool_use_id: e.tool_use_id, reason: verdict.reason })
  }).catch(() => ({ decision: 'deny', reason: GONE }))
  on('tool.run', ($, e, next) => {
    if (judging.delete(e.tool_use_id)) wakeJudged()
    if (doubted.delete(e.tool_use_id)) tell('tool.run', { tool_use_id: e.tool_use_id })
    return next(e)
  })
  on('tool.call', async ($, e, next) => {
    callers.set(e.tool_use_id, e.agentId)
    if (Object.hasOwn(plan.agentTypes, e.subagent_type)) spawning.add(e.tool_use_id)
    let outcome = await next(e).finally(() => {
      callers.delete(e.tool_use_id)
      spawning.delete(e.tool_use_id)
      if (judging.delete(e.tool_use_id)) wakeJudged()
    })
    if (!released && outcome.result?.backgroundedByTurnAbort) {
      // `turn.abort` moves a running command to the background. Print mode's interrupt ends it.
      await new Promise(done => (toEnd.push([outcome.result.backgroundTaskId, done]), wakeToEnd()))
      outcome = { deny: 'the user interrupted it, and it may have run only in part' }
    }
    if (!released && outcome.result?.status === 'forked') {
      outcome = await ask($, 'fork', { tool_use_id: e.tool_use_id, result: outcome.result })
    }
    doubted.delete(e.tool_use_id)
    tell('tool.done', { tool_use_id: e.tool_use_id, agentId: e.agentId, result: outcome.result })
    return outcome
  })

  on('skill.prompt', ($, e, next) => ((mayHaveHooks = true), next(e)))
  on('classic.ConfigChange', ($, e, next) => ((mayHaveHooks = true), ifDue($, e, next)))
  if (IS_SPARE) {
    on('classic.InstructionsLoaded', ifDue)
    on('classic.SessionEnd', ifDue).catch(($, e, next) => (next.called ? next(e) : {}))
    on('classic.Notification', ifDue)
    on('classic.FileChanged', ifDue)
  }
  on('classic.SessionStart', async ($, e, next) => ((await isDue($, e)) ? relaySettingsHook($, e, next) : {}))
  on('classic.UserPromptSubmit', relaySettingsHook)
  on('classic.PermissionRequest', relaySettingsHook).catch(failClosed)
  on('classic.Stop', relaySettingsHook)
}
