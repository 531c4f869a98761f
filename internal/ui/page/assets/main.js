// The heading, the overview, and the address: #VIEW or #VIEW/SUBJECT.

function itemsFigure() {
  const succeeded = itemsWith('done').length + itemsWith('unchanged').length;
  const failed = itemsWith('failed').length;
  const detail = failed ? h('a.toned.bad', {href: '#items/failed'}, `${number(failed)} failed`) : 'none failed';
  const untried = result.untried > 0 && `, ${number(result.untried)} not tried`;
  return figure('Items', `${number(succeeded)} of ${compact(data.total)}`, [detail, untried, data.authors && `; ${data.authors}`]);
}

function costFigure(usage) {
  const partlyKnown = usage.cost_usd == null && data.priced > 0;
  if (partlyKnown) return figure('Cost', `≥ ${dollars(data.priced)}`, 'some prices are unknown');
  return figure('Cost', cost(usage), count(usage.requests, 'request'));
}

function changesFigure(files) {
  const paths = new Set(files.map(file => file.path)); // a file may have changed in several rounds
  return figure('Changed', count(paths.size, 'file'), lineCounts(sum(files, file => file.added), sum(files, file => file.removed)));
}

function figures() {
  const {usage, verify} = result;
  const byCodemod = new Set(result.items?.filter(item => item.by === 'exec').map(item => item.agent));
  const agents = data.agents.filter(agent => !byCodemod.has(agent.id));
  return h('dl.card.figures',
    figure('Time', duration(data.length), count(agents.length, 'agent')),
    data.total > 0 && itemsFigure(),
    costFigure(usage),
    figure('Tokens', countMark(usage) + compact(tokens(usage)),
      `${compact(usage.input_tokens)} in, ${compact(usage.output_tokens)} out`),
    figure('Cached', percent(usage.cached_tokens, usage.input_tokens), 'of input tokens'),
    changesFigure(data.files),
    figure('Verification', h(`span.toned.${tone(verify)}`, verify),
      verify === 'none' ? 'no verdict on the whole tree' : 'on the whole tree'));
}

function overview() {
  const prose = text => h('p.prose', text);
  const patches = (result.patches ?? []).map(path => `Work that was not delivered is in ${path}`);
  const notices = [...result.notices ?? [], ...patches];
  const assumptions = (result.assumptions ?? []).map(a => `${a.agent} assumed: ${a.assumed} (it asked: ${a.question})`);
  const resumable = ['budget', 'failed', 'interrupted'].includes(result.status);
  const headingShowsTask = data.run.task.trim() === firstLine(data.run.task);
  return [
    result.error && card('Why it is not done', null, prose(result.error),
      resumable && h('p.muted', 'To continue: ', h('code', `muster resume ${result.run}`))),
    result.unchanged && card('No file was changed', null, prose('A writer was given work, and left the files as they were.')),
    figures(),
    causesCard(),
    remarksCard(),
    data.undone && undoneCard(),
    assumptions.length > 0 && card('Assumptions', null, paged(10, page => h('div.stack', page.map(prose))).show(assumptions)),
    data.evidence && card('Evidence', null, h('div.stack', data.evidence.map(prose))),
    timeline(),
    todoCard(),
    costCards(),
    result.summary && card('Answer', null, prose(result.summary)),
    data.turns?.length > 1 && card('Turns', null, paged(10, page => h('div.stack', page.map(prose))).show(data.turns)),
    !headingShowsTask && card('Task', null, prose(data.run.task)),
    notices.length > 0 && card('Notices', null, paged(10, page => h('div.stack', page.map(prose))).show(notices)),
    result.sandbox && h('p.legend', `Sandbox: ${result.sandbox}`),
  ];
}

function heading(views) {
  const started = new Date(data.started).toLocaleString(undefined, {dateStyle: 'medium', timeStyle: 'short'});
  const project = data.run.dir.split(/[\\/]/).pop();
  return [
    h('div.row',
      h('span.brand', 'muster'),
      badge(result.status),
      h('span.muted', project),
      h('span.muted', started),
      h('span.mono.muted.end', result.run)),
    h('h1', firstLine(data.run.task)),
    h('nav.tabs', {'aria-label': 'Views'}, views.map(view => view.tab)),
  ];
}

// newView takes a function that draws the view for a subject, and perhaps a number to show on its tab.
function newView(name, draw, size) {
  const id = name.toLowerCase();
  return {id, draw, tab: h('a', {href: `#${id}`}, name, size > 0 && h('small', number(size)))};
}

// route returns the content for the address. It keeps each view as it was left, so that Back returns
// to the same page of the same search.
function route(views) {
  const [id, encoded = ''] = location.hash.slice(1).split('/');
  const view = views.find(other => other.id === id) ?? views[0];
  const subject = new URLSearchParams(`s=${encoded}`).get('s'); // unlike decodeURIComponent, it takes anything
  if (view.subject !== subject) {
    view.content = view.draw(subject);
    view.subject = subject;
  }
  for (const {tab} of views) tab.removeAttribute('aria-current');
  view.tab.setAttribute('aria-current', 'page');
  return view.content;
}

const main = document.querySelector('main');

fillLater(main, async () => {
  await load();
  const views = [
    newView('Overview', overview),
    data.total > 0 && newView('Items', itemsView, data.total),
    newView('Transcripts', transcriptsView, agentsWithTranscripts().length),
    newView('Changes', changesView, data.files.length),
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
