// The todo graph: each todo stands one column to the right of the last one that it follows.

// The sizes of a todo's box and of the gaps around it, in pixels. A cell that only an edge passes through is thin.
const box = {width: 250, height: 50, columnGap: 64, rowGap: 10, thinHeight: 6};
const maxGraph = 150; // with more todos the edges cannot be followed, and a list serves better

const predecessors = todo => [...todo.after ?? [], ...todo.replaces ?? []];

// assignColumns returns columns of cells, each with the edges that lead to it. An edge that skips a column
// has a cell without a todo there, so that it never runs behind a box.
function assignColumns(todos) {
  const cells = new Map(todos.map(todo => [todo.id, {todo, edges: []}]));
  const columns = [];
  function put(cell, column) {
    cell.column = column;
    columns[column] ??= [];
    columns[column].push(cell);
    return cell;
  }
  // extend leads the edges that leave cell as far as a column, and returns their cell there.
  function extend(cell, column) {
    if (cell.column === column) return cell;
    cell.next ??= put({edges: [{source: cell}]}, cell.column + 1);
    return extend(cell.next, column);
  }
  function place(cell) {
    if (cell.seen) return;
    cell.seen = true;
    const before = predecessors(cell.todo).map(id => cells.get(id)).filter(Boolean);
    before.forEach(place);
    const placed = before.filter(other => other.column != null); // replacing a todo can make a cycle
    put(cell, Math.max(-1, ...placed.map(other => other.column)) + 1);
    cell.edges = placed.map(other => ({
      source: extend(other, cell.column - 1),
      replaces: !cell.todo.after?.includes(other.todo.id),
    }));
  }
  cells.forEach(place);
  return columns;
}

// positionCells puts each cell of a column level with its sources, as far as the cells above it allow.
function positionCells(column) {
  const idealMiddle = cell => cell.edges.length ? sum(cell.edges, edge => edge.source.middle) / cell.edges.length : 0;
  column.sort((a, b) => idealMiddle(a) - idealMiddle(b));
  let firstFree = 0;
  for (const cell of column) {
    const height = cell.todo ? box.height : box.thinHeight;
    cell.left = cell.column * (box.width + box.columnGap);
    cell.top = Math.max(firstFree, idealMiddle(cell) - height / 2);
    cell.middle = cell.top + height / 2;
    cell.bottom = cell.top + height;
    firstFree = cell.bottom + box.rowGap;
  }
}

function todoNode(todo) {
  const href = agentLink(todo.agents?.at(-1));
  const facts = [
    todo.agents?.join(', '),
    todo.after && `after ${todo.after.join(', ')}`,
    todo.replaces && `replaces ${todo.replaces.join(', ')}`,
  ];
  return h(`${href ? 'a' : 'div'}.todo.${tone(todo.status)}`, {href, title: todo.content},
    h('div.clip', todo.content),
    h('small.clip', `${todo.id} · `, h('span.toned', todo.status.replace('_', ' ')), facts.map(fact => fact && ` · ${fact}`)));
}

// edgePath draws an edge that ends in an arrow at a todo, or else runs on through the cell.
function edgePath({source, replaces}, cell) {
  const arrowLength = 7;
  const start = source.left + box.width;
  const bend = start + box.columnGap / 2;
  const curve = `M${start} ${source.middle}C${bend} ${source.middle} ${bend} ${cell.middle} ${cell.left - arrowLength} ${cell.middle}`;
  return svg(replaces ? 'path.replaces' : 'path.after', {
    d: curve + (cell.todo ? 'h1' : `h${box.width + arrowLength}`),
    'marker-end': cell.todo ? 'url(#arrow)' : null,
  });
}

function graph(todos) {
  const columns = assignColumns(todos);
  columns.forEach(positionCells);
  const cells = columns.flat();
  const size = {
    width: columns.length * (box.width + box.columnGap) - box.columnGap,
    height: cells.reduce((lowest, cell) => Math.max(lowest, cell.bottom), 0),
  };
  const arrow = svg('marker',
    {id: 'arrow', markerWidth: 6, markerHeight: 6, refY: 3, orient: 'auto', markerUnits: 'userSpaceOnUse'},
    svg('path', {d: 'M0 0L6 3L0 6z'}));
  const edges = cells.flatMap(cell => cell.edges.map(edge => edgePath(edge, cell)));
  const boxes = cells.filter(cell => cell.todo).map(cell =>
    svg('foreignObject', {x: cell.left, y: cell.top, width: box.width, height: box.height}, todoNode(cell.todo)));
  return h('div.scroll', svg('svg.graph', size, arrow, edges, boxes));
}

function todoCard() {
  const {todos} = result;
  if (!todos.length) return null;
  const done = todos.filter(todo => todo.status === 'done').length;
  const body = todos.length <= maxGraph ? graph(todos) : paged(20, page => h('div.stack', page.map(todoNode))).show(todos);
  return card('Todos', h('span.legend', `${number(done)} of ${number(todos.length)} done`), body);
}
