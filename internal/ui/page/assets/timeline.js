// The timeline. A lane is one path for each activity, however many steps it has.

const activities = ['model', 'tools', 'waiting', 'verifying']; // a span counts these from 1
const laneWidth = 1000, lanesAPage = 40;

function spent(spans) {
  const totals = activities.map(() => 0);
  for (const [activity, start, end] of spans) totals[activity - 1] += end - start;
  return totals;
}

function ticks(from, to) {
  const round = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 15e3, 3e4, 6e4, 12e4, 3e5, 6e5, 9e5, 18e5];
  const least = (to - from) / 8, step = round.find(ms => ms >= least) ?? Math.ceil(least / 36e5) * 36e5;
  const all = [];
  for (let at = Math.ceil(from / step) * step; at <= to; at += step) all.push(at);
  return all;
}

const axis = (from, to) => h('div.lane', {'aria-hidden': true}, h('span'), h('div.axis',
  ticks(from, to).map(at => h('span', {style: {left: `${100 * (at - from) / (to - from)}%`}}, at ? duration(at) : '0'))));

const canvas = (kind, height, label, ...shapes) =>
  svg(kind, {viewBox: `0 0 ${laneWidth} ${height}`, preserveAspectRatio: 'none', role: 'img'}, svg('title', label), shapes);

// lanes fits the axis to the rows, since one page of a batch is a sliver of the whole.
function lanes(rows) {
  const from = Math.min(...rows.map(row => row.spans[0][1])), to = Math.max(...rows.map(row => row.spans.at(-1)[2]));
  const x = at => +(laneWidth * (at - from) / (to - from)).toFixed(2);
  const lines = times => times.filter(at => at >= from && at <= to).map(at => `M${x(at)} 0v26`).join('');
  const rules = lines(ticks(from, to)), marks = lines(data.marks.map(mark => mark.at));
  return [axis(from, to), rows.map(({agent, spans}) => {
    const totals = spent(spans), paths = activities.map(() => '');
    for (const [activity, start, end] of spans) {
      const [top, height] = activities[activity - 1] === 'waiting' ? [10, 6] : [5, 16];
      paths[activity - 1] += `M${x(start)} ${top}H${x(end)}v${height}H${x(start)}z`;
    }
    return h('a.lane', {href: agentLink(agent.id)},
      h('span.clip', {title: agent.title, style: {paddingLeft: agent.parent ? '14px' : 0}}, sign(agent.status), h('span.mono', agent.id), h('span.muted', agent.title)),
      canvas('svg', 26, activities.map((name, i) => `${name} ${duration(totals[i])}`).join(', '),
        svg('path.rule', {d: rules}), activities.map((name, i) => svg(`path.${name}`, {d: paths[i]})), svg('path.mark', {d: marks})),
      h('span.number.muted', duration(sum(totals, ms => ms))));
  })];
}

// crowd stacks how many agents were at each activity, for a run with more lanes than a page.
function crowd(rows, from, to) {
  const columns = 200, step = (to - from) / columns, width = laneWidth / columns;
  const levels = activities.map(() => new Float64Array(columns));
  for (const {spans} of rows) {
    for (const [activity, start, end] of spans) {
      const left = (start - from) / step, right = Math.min(columns, (end - from) / step);
      for (let i = Math.floor(left); i < right; i++) levels[activity - 1][i] += Math.min(right, i + 1) - Math.max(left, i);
    }
  }
  const peak = Math.max(...levels[0].map((_, i) => sum(levels, level => level[i]))), floor = new Float64Array(columns).fill(100);
  const paths = levels.map((level, a) => svg(`path.${activities[a]}`, {'shape-rendering': 'crispEdges', d: Array.from(level, (agents, i) => {
    const height = 100 * agents / peak;
    return `M${i * width} ${floor[i] -= height}h${width}v${height}h${-width}z`;
  }).join('')}));
  return h('div', axis(from, to), h('div.lane',
    h('span', `All ${number(rows.length)} agents`, h('div.muted', `up to about ${Math.max(1, Math.round(peak))} at once`)),
    canvas('svg.load', 100, 'Agents at each activity over time', paths)));
}

// stretches offers the parts of a run between its resumes, which in a chat are its turns.
function stretches(choose) {
  const starts = [{at: 0, text: firstLine(data.run.task)}, ...data.marks.filter(mark => mark.resumed)];
  return starts.length > 1 && h('select', {'aria-label': 'Part of the run', style: {width: '220px'}, change({target}) {
    const i = target.selectedIndex - 1;
    choose(starts[i]?.at ?? 0, (i >= 0 ? starts[i + 1]?.at : null) ?? data.length);
  }}, h('option', 'Whole run'), starts.map((mark, i) => h('option', `${i + 1}. ${mark.text ?? 'Resumed'}${mark.idle ? ` (after ${duration(mark.idle)})` : ''}`)));
}

function timeline() {
  if (!data.agents.some(agent => agent.spans.length)) return null;
  const legend = h('div.row.legend'), body = h('div.stack');
  const show = (from, to) => {
    const within = spans => spans.map(([a, start, end]) => [a, Math.max(start, from), Math.min(end, to)]).filter(span => span[1] < span[2]);
    const rows = data.agents.map(agent => ({agent, spans: within(agent.spans)})).filter(row => row.spans.length);
    const totals = spent(rows.flatMap(row => row.spans));
    fill(legend, activities.map((name, i) => h(`span.${name}`, h('i'), `${name} ${duration(totals[i])}`)));
    fill(body, rows.length > lanesAPage && crowd(rows, from, to), paged(lanesAPage, lanes).show(rows));
  };
  show(0, data.length);
  return card('Timeline', [legend, stretches(show)], body, data.marks.length > 0 &&
    h('p.legend', 'A dashed line is a resume or a message from you. Time in which the run stood still is left out.'));
}
