// Cost and cache share, by agent, by type and by rung.

function usageTable(name, rows, label) {
  // One unknown price leaves no total to take a share of, so tokens stand in.
  const priced = result.usage.cost_usd > 0, weight = usage => priced ? usage.cost_usd ?? 0 : tokens(usage);
  const share = (part, whole) => [percent(part, whole), meter(part, whole)];
  const columns = [
    ['Requests', u => u.requests, u => number(u.requests)],
    ['Input', u => u.input_tokens, u => number(u.input_tokens)],
    ['Cached', u => u.cached_tokens / (u.input_tokens || 1), u => share(u.cached_tokens, u.input_tokens)],
    ['Output', u => u.output_tokens, u => number(u.output_tokens)],
    ['Cost', u => u.cost_usd ?? -1, cost],
    [priced ? 'Share of cost' : 'Share of tokens', weight, u => share(weight(u), weight(result.usage))],
  ];
  let order = columns.at(-1);
  const sorted = () => [...rows].sort((a, b) => order[1](b.usage) - order[1](a.usage));
  const heading = column => h('th.number', {'aria-sort': column === order ? 'descending' : null}, h('button', {click() {
    order = column;
    list.show(sorted()).querySelector('[aria-sort] button').focus();
  }}, column[0], column === order && ' ↓'));
  const list = paged(15, page => h('div.scroll', h('table',
    h('thead', h('tr', h('th', name), columns.map(heading))),
    h('tbody', page.map(row => h('tr', h('td', label(row)), columns.map(column => h('td.number', column[2](row.usage)))))))));
  return list.show(sorted());
}

function costCards() {
  const types = result.types?.filter(row => row.type) ?? [];
  const rungs = result.agents?.flatMap(agent => (agent.rungs ?? []).map(rung => ({...rung, id: agent.id}))) ?? [];
  return data.agents.length > 0 && [
    card('Cost by agent', null, usageTable('Agent', data.agents, agent =>
      [h('a.mono', {href: agentLink(agent.id), title: agent.title}, agent.id), ' ', h('span.muted.wide', agent.models?.join(', '))])),
    types.length > 1 && types.length < data.agents.length &&
      card('Cost by type', null, usageTable('Type', types, row => [row.type, ' ', h('span.muted', count(row.agents, 'agent'))])),
    rungs.length > 0 && card('Cost by rung', null, usageTable('Worker', rungs, row => [
      h('a.mono', {href: agentLink(row.id)}, row.id), `, rung ${row.rung} `,
      h('span.muted', [row.model, row.effort && `effort ${row.effort}`].filter(Boolean).join(', ')),
    ])),
  ];
}
