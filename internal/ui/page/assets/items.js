// A batch's items.

function itemRow(item) {
  const link = agentLink(item.agent);
  return fold([
    badge(item.status), h('span.mono.clip', item.item), h('span.muted.clip.grow.wide', firstLine(item.reason ?? item.summary)),
    item.usage.requests > 0 && h('span.legend.wide', `${duration(item.seconds * 1000)} · ${item.usage.cost_usd == null ? `${compact(tokens(item.usage))} tokens` : cost(item.usage)}`),
  ], () => [
    h('pre', item.item), item.reason && block(item.reason),
    item.answer ? block(JSON.stringify(item.answer, null, 2)) : item.summary && h('p.prose', item.summary),
    item.patch && h('p.muted', 'Its change is kept in ', h('code', item.patch)),
    h('p.row', link && h('a', {href: link}, 'Transcript'),
      item.files?.map(path => h('a.mono', {href: `#changes/${encodeURIComponent(path)}`}, path))),
  ]);
}

function itemsView(wanted) {
  let matches = () => true;
  const list = paged(50, page => page.map(itemRow));
  const filters = ['', 'done', 'unchanged', 'failed', 'pending'].map(state => {
    const n = result.items.filter(item => !state || item.status === state).length;
    return (n > 0 || !state) && h('button', {value: state, click() { wanted = state; update(); }}, `${state || 'all'} `, h('span.muted', number(n)));
  }).filter(Boolean);
  const update = () => {
    for (const button of filters) button.setAttribute('aria-pressed', button.value === wanted);
    return list.show(result.items.filter(item => (!wanted || item.status === wanted) && matches(item.item, item.summary, item.reason)));
  };
  const unnamed = data.total - result.items.length;
  return card('Items', [filters, search('Search items', test => { matches = test; update(); })],
    unnamed > 0 && h('p.muted', `Not listed: ${count(unnamed, 'item')} with no result yet.`), update());
}
