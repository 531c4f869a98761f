// A batch's items.

function itemRow(item) {
  const {usage} = item;
  const spent = usage.cost_usd == null ? `${countMark(usage)}${compact(tokens(usage))} tokens` : cost(usage);
  const summary = [
    badge(item.status),
    h('span.mono.clip', item.item),
    h('span.muted.clip.grow.wide', firstLine(item.reason ?? item.summary)),
    item.by === 'exec' && h('span.legend', 'codemod'),
    usage.requests > 0 && h('span.legend.wide', `${duration(item.seconds * 1000)} · ${spent}`),
  ];
  return fold(summary, () => itemBody(item));
}

function itemBody(item) {
  const link = agentLink(item.agent);
  const fileLink = path => h('a.mono', {href: `#changes/${encodeURIComponent(path)}`}, path);
  return [
    h('pre', item.item),
    item.reason && block(item.reason),
    item.answer ? block(JSON.stringify(item.answer, null, 2)) : item.summary && h('p.prose', item.summary),
    item.other_files && h('p.toned.warn', `Changed beyond its own files: ${item.other_files.join(', ')}`),
    item.matching && h('p.toned.warn', `Still matching --grep: ${item.matching.join(', ')}`),
    item.warnings?.map(warning => h('p.toned.warn', warning)),
    item.patch && h('p.muted', 'Its change is kept in ', h('code', item.patch)),
    h('p.row', link && h('a', {href: link}, 'Transcript'), item.files?.map(fileLink)),
  ];
}

// causeRow gives a cause with its count and an example, and opens to all its items.
function causeRow({cause, count: size, example}) {
  const items = () => itemsWith('failed').filter(item => item.cause === cause);
  const summary = [h('strong', number(size)), h('span.clip.grow', cause), h('span.mono.muted.clip.wide', `e.g. ${example}`)];
  return fold(summary, () => [h('pre', cause), paged(10, page => page.map(itemRow)).show(items())]);
}

function causesCard() {
  return result.causes && card('Failures by cause', null, paged(10, page => page.map(causeRow)).show(result.causes));
}

// remarksCard lists the items that are done, and that a reviewer should look at.
function remarksCard() {
  const items = (result.items ?? []).filter(item => item.status === 'done' && (item.other_files || item.matching || item.warnings));
  return items.length > 0 && card('Changed other files, still match, or warn', null, paged(10, page => page.map(itemRow)).show(items));
}

// itemsWith returns the items that have a status, or all of them for ''.
const itemsWith = status => result.items.filter(item => !status || item.status === status);

function itemsView(wantedStatus) {
  let matches = () => true;
  const list = paged(50, page => page.map(itemRow));
  function update() {
    for (const button of buttons) button.setAttribute('aria-pressed', button.value === wantedStatus);
    return list.show(itemsWith(wantedStatus).filter(item => matches(item.item, item.summary, item.reason, item.cause)));
  }
  function statusButton(status) {
    function click() {
      wantedStatus = status;
      update();
    }
    return h('button', {value: status, click}, `${status || 'all'} `, h('span.muted', number(itemsWith(status).length)));
  }
  const statuses = ['done', 'unchanged', 'failed', 'pending'].filter(status => itemsWith(status).length > 0);
  const buttons = ['', ...statuses].map(statusButton);
  const searchBox = search('Search items', test => {
    matches = test;
    update();
  });
  const unlisted = data.total - result.items.length;
  return card('Items', [buttons, searchBox],
    unlisted > 0 && h('p.muted', `Not listed: ${count(unlisted, 'item')} with no result yet.`),
    result.untried > 0 && h('p.muted', `Not tried, because of --limit: ${count(result.untried, 'item')}.`),
    update());
}
