// One agent's conversation, with each result under its call.

function callRow({name, args = [], answer}) {
  const gist = args.find(([key]) => ['command', 'pattern', 'path', 'prompt'].includes(key)) ?? args[0];
  return fold([
    h('b.mono', name), h('span.mono.muted.clip.grow', firstLine(gist?.[1])),
    answer ? answer.label && h('span.status.bad.clip', answer.label) : h('span.status.plain', 'no result'),
  ], () => [...args, ...answer ? [['result', answer.text]] : []].map(([key, value]) => h('div', h('div.legend', key), block(value))));
}

function stepRow(step, agent) {
  const {kind, label = '', usage, text} = step;
  if (kind === 'system') return h('div.step', fold(h('span.muted', 'System prompt'), () => block(data.prompts[step.prompt - 1] + (text ?? ''))));
  const mood = /failed|rejected|returned/.test(label) ? 'bad' : /landed|passed/.test(label) ? 'good' : tone(label);
  const [shape, speaker] = {assistant: ['assistant', 'Model'], user: ['user', 'Prompt'], tool: ['tool', 'Result']}[kind] ?? [`note.${mood}`];
  return h(`div.step.stack.${shape}`,
    h('div.row', speaker ? [h('b', speaker), label && h('span.muted', label)] : h('b.toned', label),
      h('span.muted.end', usage && `${number(usage.input_tokens)} in, ${percent(usage.cached_tokens, usage.input_tokens)} cached · ${number(usage.output_tokens)} out · `,
        usage?.cost_usd != null && `${cost(usage)} · `, `at ${duration(step.at)}`)),
    text && h(speaker ? 'p.prose' : 'pre.muted', text), step.calls && h('div', step.calls.map(callRow)),
    step.clipped && h('p.legend', 'Shortened here. All of it: ', h('code', `muster show ${result.run} --agent ${agent.id}`)));
}

async function conversation(agent) {
  const calls = new Map();
  const steps = (await stored(agent)).filter(step => {
    for (const call of step.calls ?? []) calls.set(call.id, {call, step});
    const asked = step.kind === 'tool' && calls.get(step.call_id);
    if (!asked) return true;
    asked.call.answer = step;
    asked.step.clipped ||= step.clipped;
    return false;
  });
  return paged(200, page => h('div.stack', page.map(step => stepRow(step, agent)))).show(steps);
}

function transcriptsView(id) {
  const all = data.agents.filter(agent => agent.key), agent = all.find(other => other.id === id) ?? all[0];
  if (!agent) return card('Transcripts', null, h('p.muted', 'This run’s journal has no conversations.'));
  const list = paged(20, page => page.map(other => h('a.pick', {href: agentLink(other.id), 'aria-current': other === agent ? 'true' : null},
    sign(other.status), ' ', h('span.mono', other.id), h('span.muted.clip', other.title))));
  const {usage} = agent;
  return h('div.split',
    h('nav.card.stack', {'aria-label': 'Agents'},
      all.length > 8 && search('Search agents', matches => list.show(all.filter(other => matches(other.id, other.title, other.status)))),
      list.show(all, all.indexOf(agent))),
    card(agent.title || agent.id, badge(agent.status),
      h('p.row.legend', [agent.id, agent.type, agent.models?.join(', '), count(usage.requests, 'request'), `${compact(tokens(usage))} tokens`, `cost ${cost(usage)}`].map(fact => fact && h('span', fact)),
        agentLink(agent.parent) && h('a', {href: agentLink(agent.parent)}, `started by ${agent.parent}`)),
      later(h('div'), () => conversation(agent))));
}
