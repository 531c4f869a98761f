// The heading, the overview, and the address: #VIEW or #VIEW/SUBJECT.

function figures() {
  const {usage, items} = result, {files} = data;
  const partly = usage.cost_usd == null && data.priced > 0, ended = state => items.filter(item => item.status === state).length;
  return h('dl.card.figures',
    figure('Time', duration(data.length), count(data.agents.length, 'agent')),
    data.total > 0 && figure('Items', `${number(ended('done') + ended('unchanged'))} of ${compact(data.total)}`,
      ended('failed') ? h('a.toned.bad', {href: '#items/failed'}, `${number(ended('failed'))} failed`) : 'none failed'),
    figure('Cost', partly ? `≥ ${dollars(data.priced)}` : cost(usage), partly ? 'some prices are unknown' : count(usage.requests, 'request')),
    figure('Tokens', (usage.estimated ? '~' : '') + compact(tokens(usage)), `${compact(usage.input_tokens)} in, ${compact(usage.output_tokens)} out`),
    figure('Cached', percent(usage.cached_tokens, usage.input_tokens), 'of input tokens'),
    figure('Changed', count(new Set(files.map(file => file.path)).size, 'file'), lineCounts(sum(files, file => file.added), sum(files, file => file.removed))),
    figure('Verification', h(`span.toned.${tone(result.verify)}`, result.verify), result.verify === 'none' ? 'no verdict on the whole tree' : 'on the whole tree'));
}

function overview() {
  const notes = [...result.notices ?? [], ...(result.patches ?? []).map(path => `Work that was not delivered is in ${path}`)];
  const resumable = ['budget', 'failed', 'interrupted'].includes(result.status);
  return [
    result.error && card('Why it is not done', null, h('p.prose', result.error), resumable && h('p.muted', 'To continue: ', h('code', `muster resume ${result.run}`))),
    result.unchanged && card('No file was changed', null, h('p.prose', 'A writer was given work, and left the files as they were.')),
    figures(), timeline(), todoCard(), costCards(),
    result.summary && card('Answer', null, h('p.prose', result.summary)),
    data.run.task.trim() !== firstLine(data.run.task) && card('Task', null, h('p.prose', data.run.task)),
    notes.length > 0 && card('Notices', null, paged(10, page => h('div.stack', page.map(note => h('p.prose', note)))).show(notes)),
    result.sandbox && h('p.legend', `Sandbox: ${result.sandbox}`),
  ];
}

function heading(views) {
  const started = new Date(data.started).toLocaleString(undefined, {dateStyle: 'medium', timeStyle: 'short'});
  return [
    h('div.row', h('span.brand', 'muster'), badge(result.status), h('span.muted', data.run.dir.split(/[\\/]/).pop()),
      h('span.muted', started), h('span.mono.muted.end', result.run)),
    h('h1', firstLine(data.run.task)),
    h('nav.tabs', {'aria-label': 'Views'}, views.map(view => view.tab = h('a', {href: `#${view.name.toLowerCase()}`}, view.name, view.size > 0 && h('small', number(view.size))))),
  ];
}

const main = document.querySelector('main');

// route keeps each view as it was left, so that Back returns to the same page of the same search.
function route(views) {
  const [name, encoded = ''] = location.hash.slice(1).split('/');
  const view = views.find(other => other.name.toLowerCase() === name) ?? views[0];
  const subject = new URLSearchParams(`s=${encoded}`).get('s'); // unlike decodeURIComponent, it takes anything
  if (view.subject !== subject) Object.assign(view, {subject, content: view.draw(subject)});
  for (const {tab} of views) tab.removeAttribute('aria-current');
  view.tab.setAttribute('aria-current', 'page');
  return view.content;
}

later(main, async () => {
  await load();
  const views = [
    {name: 'Overview', draw: overview},
    data.total > 0 && {name: 'Items', draw: itemsView, size: data.total},
    {name: 'Transcripts', draw: transcriptsView, size: data.agents.filter(agent => agent.key).length},
    {name: 'Changes', draw: changesView, size: data.files.length},
  ].filter(Boolean);
  fill(document.querySelector('header'), heading(views));
  addEventListener('hashchange', () => {
    fill(main, route(views));
    if (document.activeElement === document.body) main.focus({preventScroll: true}); // the link that led here is gone
    scrollTo(0, 0);
    if (location.hash.startsWith('#changes/')) main.querySelector('details[open]')?.scrollIntoView({block: 'nearest'});
  });
  return route(views);
});
