// One agent's conversation, with each result under its call.

const speakers = {assistant: 'Model', user: 'Prompt', tool: 'Result'};

const agentsWithTranscripts = () => data.agents.filter(agent => agent.key);

function callRow({name, args = [], answer}) {
  const mainArgument = args.find(([key]) => ['command', 'pattern', 'path', 'prompt'].includes(key)) ?? args[0];
  const summary = [
    h('b.mono', name),
    h('span.mono.muted.clip.grow', firstLine(mainArgument?.[1])),
    !answer && h('span.status.plain', 'no result'),
    answer?.label && h('span.status.bad.clip', answer.label),
  ];
  const fields = answer ? [...args, ['result', answer.text]] : args;
  return fold(summary, () => fields.map(([key, value]) => h('div', h('div.legend', key), block(value))));
}

function noteTone({status, outcome, verify}) {
  if (verify === 'failed' || outcome === 'rejected' || outcome === 'returned') return 'bad';
  if (verify === 'passed' || outcome === 'landed') return 'good';
  return tone(status);
}

function stepFigures({usage, at}) {
  return h('span.muted.end',
    usage && `${number(usage.input_tokens)} in, ${percent(usage.cached_tokens, usage.input_tokens)} cached · `,
    usage && `${number(usage.output_tokens)} out · `,
    usage?.cost_usd != null && `${cost(usage)} · `,
    `at ${duration(at)}`);
}

function stepRow(step, agent) {
  const {kind, label, text} = step;
  if (kind === 'system') {
    const prompt = () => block(data.prompts[step.prompt - 1] + (text ?? ''));
    return h('div.step', fold(h('span.muted', 'System prompt'), prompt));
  }
  const speaker = speakers[kind]; // a note has none
  const classes = speaker ? kind : `note.${noteTone(step)}`;
  const title = speaker ? [h('b', speaker), label && h('span.muted', label)] : h('b.toned', label);
  return h(`div.step.stack.${classes}`,
    h('div.row', title, stepFigures(step)),
    text && h(speaker ? 'p.prose' : 'pre.muted', text),
    step.calls && h('div', step.calls.map(callRow)),
    step.clipped && h('p.legend', 'Shortened here. All of it: ', h('code', `muster show ${result.run} --agent ${agent.id}`)));
}

// attachResults makes each tool's result the answer of its call, and returns the other steps.
function attachResults(steps) {
  const calls = new Map();
  const others = [];
  for (const step of steps) {
    for (const call of step.calls ?? []) calls.set(call.id, {call, step});
    const asked = step.kind === 'tool' && calls.get(step.call_id);
    if (asked) {
      asked.call.answer = step;
      asked.step.clipped ||= step.clipped;
    } else {
      others.push(step);
    }
  }
  return others;
}

async function conversation(agent) {
  const steps = attachResults(await stored(agent));
  return paged(200, page => h('div.stack', page.map(step => stepRow(step, agent)))).show(steps);
}

function agentMenu(agents, current) {
  const entry = agent => h('a.pick', {href: agentLink(agent.id), 'aria-current': agent === current ? 'true' : null},
    sign(agent.status), ' ', h('span.mono', agent.id), h('span.muted.clip', agent.title));
  const list = paged(20, page => page.map(entry));
  const filter = matches => list.show(agents.filter(agent => matches(agent.id, agent.title, agent.status)));
  return h('nav.card.stack', {'aria-label': 'Agents'},
    agents.length > 8 && search('Search agents', filter),
    list.show(agents, agents.indexOf(current)));
}

function agentFacts(agent) {
  const {usage} = agent;
  const facts = [
    agent.id, agent.type, agent.models?.join(', '),
    atLeast(usage) + count(usage.requests, 'request'), `${countMark(usage)}${compact(tokens(usage))} tokens`, `cost ${cost(usage)}`,
  ];
  const parentLink = agentLink(agent.parent);
  return h('p.row.legend',
    facts.map(fact => fact && h('span', fact)),
    parentLink && h('a', {href: parentLink}, `started by ${agent.parent}`));
}

function transcriptsView(id) {
  const agents = agentsWithTranscripts();
  const agent = agents.find(other => other.id === id) ?? agents[0];
  if (!agent) return card('Transcripts', null, h('p.muted', 'This run’s journal has no conversations.'));
  const body = fillLater(h('div'), () => conversation(agent));
  return h('div.split', agentMenu(agents, agent), card(agent.title || agent.id, badge(agent.status), agentFacts(agent), body));
}
