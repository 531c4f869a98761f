// The timeline. A lane is one path for each activity, however many steps it has.
// A span is [activity, start, end], with times in milliseconds.

const activities = ['model', 'tools', 'waiting', 'verifying']; // a span counts these from 1
const laneWidth = 1000; // in SVG units, which are scaled to the window
const lanesPerPage = 40; // about one screen

function timeByActivity(spans) {
  const totals = activities.map(() => 0);
  for (const [activity, start, end] of spans) totals[activity - 1] += end - start;
  return totals;
}

// ticks returns about eight round times between from and to.
function ticks(from, to) {
  const hour = 36e5;
  const roundSteps = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 15e3, 3e4, 6e4, 12e4, 3e5, 6e5, 9e5, 18e5];
  const least = (to - from) / 8;
  const step = roundSteps.find(ms => ms >= least) ?? Math.ceil(least / hour) * hour;
  const all = [];
  for (let at = Math.ceil(from / step) * step; at <= to; at += step) all.push(at);
  return all;
}

function axis(from, to) {
  const label = at => h('span', {style: {left: `${100 * (at - from) / (to - from)}%`}}, at ? duration(at) : '0');
  return h('div.lane', {'aria-hidden': true}, h('span'), h('div.axis', ticks(from, to).map(label)));
}

function canvas(selector, height, label, ...shapes) {
  const attributes = {viewBox: `0 0 ${laneWidth} ${height}`, preserveAspectRatio: 'none', role: 'img'};
  return svg(selector, attributes, svg('title', label), shapes);
}

// activityPaths draws spans as bars. x gives the position of a time.
function activityPaths(spans, x) {
  const paths = activities.map(() => '');
  for (const [activity, start, end] of spans) {
    const [top, height] = activities[activity - 1] === 'waiting' ? [10, 6] : [5, 16];
    paths[activity - 1] += `M${x(start)} ${top}H${x(end)}v${height}H${x(start)}z`;
  }
  return activities.map((name, i) => svg(`path.${name}`, {d: paths[i]}));
}

// lanes fits the axis to the rows, since one page of a batch is a small part of the whole.
function lanes(rows) {
  const from = Math.min(...rows.map(row => row.spans[0][1]));
  const to = Math.max(...rows.map(row => row.spans.at(-1)[2]));
  const x = at => Number((laneWidth * (at - from) / (to - from)).toFixed(2));
  const verticalLines = times => times.filter(at => at >= from && at <= to).map(at => `M${x(at)} 0v26`).join('');
  const rules = verticalLines(ticks(from, to));
  const marks = verticalLines(data.marks.map(mark => mark.at));
  function lane({agent, spans}) {
    const totals = timeByActivity(spans);
    const description = activities.map((name, i) => `${name} ${duration(totals[i])}`).join(', ');
    return h('a.lane', {href: agentLink(agent.id)},
      h('span.clip', {title: agent.title, style: {paddingLeft: agent.parent ? '14px' : 0}},
        sign(agent.status), h('span.mono', agent.id), h('span.muted', agent.title)),
      canvas('svg', 26, description, svg('path.rule', {d: rules}), activityPaths(spans, x), svg('path.mark', {d: marks})),
      h('span.number.muted', duration(sum(totals, ms => ms))));
  }
  return [axis(from, to), rows.map(lane)];
}

// loadLevels divides the time into columns. For each activity, it returns the mean number of agents in each column.
function loadLevels(rows, from, to, columns) {
  const step = (to - from) / columns;
  const levels = activities.map(() => new Float64Array(columns));
  for (const {spans} of rows) {
    for (const [activity, start, end] of spans) {
      const left = (start - from) / step;
      const right = Math.min(columns, (end - from) / step);
      for (let i = Math.floor(left); i < right; i++) levels[activity - 1][i] += Math.min(right, i + 1) - Math.max(left, i);
    }
  }
  return levels;
}

// loadChart stacks how many agents were at each activity, for a run with more lanes than a page.
function loadChart(rows, from, to) {
  const columns = 200;
  const width = laneWidth / columns;
  const levels = loadLevels(rows, from, to, columns);
  const peak = Math.max(...levels[0].map((_, i) => sum(levels, level => level[i])));
  const tops = new Float64Array(columns).fill(100); // of what has been stacked so far
  const paths = levels.map((level, activity) => {
    const bars = Array.from(level, (agents, i) => {
      const height = 100 * agents / peak;
      tops[i] -= height;
      return `M${i * width} ${tops[i]}h${width}v${height}h${-width}z`;
    });
    return svg(`path.${activities[activity]}`, {'shape-rendering': 'crispEdges', d: bars.join('')});
  });
  return h('div', axis(from, to), h('div.lane',
    h('span', `All ${number(rows.length)} agents`, h('div.muted', `up to about ${Math.max(1, Math.round(peak))} at once`)),
    canvas('svg.load', 100, 'Agents at each activity over time', paths)));
}

// partMenu offers the parts of a run between its resumes, which in a chat are its turns.
function partMenu(show) {
  const starts = [{at: 0, text: firstLine(data.run.task)}, ...data.marks.filter(mark => mark.resumed)];
  if (starts.length === 1) return null;
  function change({target}) {
    const i = target.selectedIndex - 1;
    if (i < 0) show(0, data.length);
    else show(starts[i].at, starts[i + 1]?.at ?? data.length);
  }
  function option(mark, i) {
    const pause = mark.idle ? ` (after ${duration(mark.idle)})` : '';
    return h('option', `${i + 1}. ${mark.text ?? 'Resumed'}${pause}`);
  }
  return h('select', {'aria-label': 'Part of the run', style: {width: '220px'}, change}, h('option', 'Whole run'), starts.map(option));
}

function spansBetween(spans, from, to) {
  return spans
    .map(([activity, start, end]) => [activity, Math.max(start, from), Math.min(end, to)])
    .filter(([, start, end]) => start < end);
}

function timeline() {
  if (!data.agents.some(agent => agent.spans.length)) return null;
  const legend = h('div.row.legend');
  const body = h('div.stack');
  function show(from, to) {
    const rows = data.agents
      .map(agent => ({agent, spans: spansBetween(agent.spans, from, to)}))
      .filter(row => row.spans.length);
    const totals = timeByActivity(rows.flatMap(row => row.spans));
    fill(legend, activities.map((name, i) => h(`span.${name}`, h('i'), `${name} ${duration(totals[i])}`)));
    fill(body, rows.length > lanesPerPage && loadChart(rows, from, to), paged(lanesPerPage, lanes).show(rows));
  }
  show(0, data.length);
  const note = 'A dashed line is a resume or a message from you. Time in which the run stood still is left out.';
  return card('Timeline', [legend, partMenu(show)], body, data.marks.length > 0 && h('p.legend', note));
}
