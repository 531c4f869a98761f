// The todo graph: each todo stands one column to the right of the last one that it follows.

const box = {width: 250, height: 50, across: 64, down: 10, passage: 6};
const maxGraph = 150; // beyond that a graph is a tangle, and a list serves better

const sources = todo => [...todo.after ?? [], ...todo.replaces ?? []];

// arrange returns columns of cells. An edge that skips a column has a thin cell there, so that it never runs behind a todo.
function arrange(todos) {
  const cells = new Map(todos.map(todo => [todo.id, {todo, from: []}])), columns = [];
  const put = (cell, column) => { (columns[cell.column = column] ??= []).push(cell); return cell; };
  const reach = (cell, column) => cell.column === column ? cell : reach(cell.onward ??= put({from: [{cell}]}, cell.column + 1), column);
  const place = cell => {
    if (cell.seen) return;
    cell.seen = true;
    const before = sources(cell.todo).map(id => cells.get(id)).filter(Boolean);
    before.forEach(place);
    const placed = before.filter(other => other.column != null); // replacing can close a circle
    put(cell, Math.max(-1, ...placed.map(other => other.column)) + 1);
    cell.from = placed.map(other => ({cell: reach(other, cell.column - 1), replaces: !cell.todo.after?.includes(other.todo.id)}));
  };
  cells.forEach(place);
  for (const column of columns) {
    const wanted = cell => cell.from.length ? sum(cell.from, edge => edge.cell.middle) / cell.from.length : 0;
    let free = 0;
    for (const cell of column.sort((a, b) => wanted(a) - wanted(b))) {
      const height = cell.todo ? box.height : box.passage, top = Math.max(free, wanted(cell) - height / 2);
      Object.assign(cell, {left: cell.column * (box.width + box.across), top, middle: top + height / 2});
      free = top + height + box.down;
    }
  }
  return columns;
}

function todoNode(todo) {
  const href = agentLink(todo.agents?.at(-1));
  const needs = [todo.after && `after ${todo.after.join(', ')}`, todo.replaces && `replaces ${todo.replaces.join(', ')}`];
  return h(`${href ? 'a' : 'div'}.todo.${tone(todo.status)}`, {href, title: todo.content}, h('div.clip', todo.content),
    h('small.clip', `${todo.id} · `, h('span.toned', todo.status.replace('_', ' ')), [todo.agents?.join(', '), ...needs].map(fact => fact && ` · ${fact}`)));
}

function graph(todos) {
  const columns = arrange(todos), cells = columns.flat();
  const edges = cells.flatMap(cell => cell.from.map(({cell: source, replaces}) => {
    const start = source.left + box.width, bend = start + box.across / 2;
    return svg(replaces ? 'path.replaces' : 'path.after', {
      d: `M${start} ${source.middle}C${bend} ${source.middle} ${bend} ${cell.middle} ${cell.left - 7} ${cell.middle}${cell.todo ? 'h1' : `h${box.width + 7}`}`,
      'marker-end': cell.todo ? 'url(#arrow)' : null,
    });
  }));
  return h('div.scroll', svg('svg.graph', {
    width: columns.length * (box.width + box.across) - box.across, height: cells.reduce((low, cell) => Math.max(low, 2 * cell.middle - cell.top), 0),
  }, svg('marker', {id: 'arrow', markerWidth: 6, markerHeight: 6, refY: 3, orient: 'auto', markerUnits: 'userSpaceOnUse'}, svg('path', {d: 'M0 0L6 3L0 6z'})),
  edges, cells.map(({todo, left, top}) => todo && svg('foreignObject', {x: left, y: top, width: box.width, height: box.height}, todoNode(todo)))));
}

function todoCard() {
  const {todos} = result, done = todos.filter(todo => todo.status === 'done').length;
  return todos.length > 0 && card('Todos', h('span.legend', `${number(done)} of ${number(todos.length)} done`),
    todos.length <= maxGraph ? graph(todos) : paged(20, page => h('div.stack', page.map(todoNode))).show(todos));
}
