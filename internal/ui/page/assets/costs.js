// Cost and cache share, by agent, by type and by rung.

// usageColumns returns the columns of a table. Each has functions of a usage: one to sort by, and one to draw it.
function usageColumns() {
  // One unknown price leaves no total to take a share of, so tokens stand in.
  const priced = result.usage.cost_usd > 0;
  const weight = usage => priced ? usage.cost_usd ?? 0 : tokens(usage);
  const share = (part, whole) => [percent(part, whole), meter(part, whole)];
  return [
    {name: 'Requests', value: u => u.requests, draw: u => atLeast(u) + number(u.requests)},
    {name: 'Input', value: u => u.input_tokens, draw: u => atLeast(u) + number(u.input_tokens)},
    {name: 'Cached', value: u => u.cached_tokens / (u.input_tokens || 1), draw: u => share(u.cached_tokens, u.input_tokens)},
    {name: 'Output', value: u => u.output_tokens, draw: u => atLeast(u) + number(u.output_tokens)},
    {name: 'Cost', value: u => u.cost_usd ?? -1, draw: cost},
    {name: priced ? 'Share of cost' : 'Share of tokens', value: weight, draw: u => share(weight(u), weight(result.usage))},
  ];
}

function usageTable(name, rows, label) {
  const columns = usageColumns();
  let sortColumn = columns.at(-1);
  const sorted = () => [...rows].sort((a, b) => sortColumn.value(b.usage) - sortColumn.value(a.usage));
  function columnHeading(column) {
    function click() {
      sortColumn = column;
      list.show(sorted()).querySelector('[aria-sort] button').focus();
    }
    const sorts = column === sortColumn;
    return h('th.number', {'aria-sort': sorts ? 'descending' : null}, h('button', {click}, column.name, sorts && ' ↓'));
  }
  const tableRow = row => h('tr', h('td', label(row)), columns.map(column => h('td.number', column.draw(row.usage))));
  const list = paged(15, page => h('div.scroll', h('table',
    h('thead', h('tr', h('th', name), columns.map(columnHeading))),
    h('tbody', page.map(tableRow)))));
  return list.show(sorted());
}

function agentLabel(agent) {
  const link = h('a.mono', {href: agentLink(agent.id), title: agent.title}, agent.id);
  return [link, ' ', h('span.muted.wide', agent.models?.join(', '))];
}

const typeLabel = row => [row.type, ' ', h('span.muted', count(row.agents, 'agent'))];

function rungLabel(row) {
  const settings = [row.model, row.effort && `effort ${row.effort}`].filter(Boolean).join(', ');
  return [h('a.mono', {href: agentLink(row.id)}, row.id), `, rung ${row.rung} `, h('span.muted', settings)];
}

function costCards() {
  if (!data.agents.length) return null;
  const types = result.types?.filter(row => row.type) ?? [];
  const typesSayMore = types.length > 1 && types.length < data.agents.length;
  const rungs = result.agents?.flatMap(agent => (agent.rungs ?? []).map(rung => ({...rung, id: agent.id}))) ?? [];
  return [
    card('Cost by agent', null, usageTable('Agent', data.agents, agentLabel)),
    typesSayMore && card('Cost by type', null, usageTable('Type', types, typeLabel)),
    rungs.length > 0 && card('Cost by rung', null, usageTable('Worker', rungs, rungLabel)),
  ];
}
