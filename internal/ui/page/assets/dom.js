// Elements and controls. All text goes through visible() and into text nodes or attributes, never into markup.

// Characters that would hide or reorder the text around them.
const invisible = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]|\r(?!\n)/g;

function visible(text) {
  return String(text).replace(invisible, character => {
    const code = character.charCodeAt(0);
    if (code < 0x20) return String.fromCharCode(0x2400 + code); // Unicode's picture of a control character
    return `<U+${code.toString(16).toUpperCase().padStart(4, '0')}>`;
  });
}

// fill replaces the children of node. Lists are flattened, and false, null and '' are left out.
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child instanceof Node ? child : visible(child));
  }
  return node;
}

// element takes 'tag.class.class', perhaps an object of attributes and listeners, and children.
function element(namespace, selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const node = document.createElementNS(namespace, tag);
  if (classes.length) node.setAttribute('class', classes.join(' '));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === 'style') Object.assign(node.style, value); // the page's security policy forbids the attribute
    else if (typeof value === 'function') node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, visible(value));
  }
  return fill(node, children);
}

const h = (...args) => element('http://www.w3.org/1999/xhtml', ...args);
const svg = (...args) => element('http://www.w3.org/2000/svg', ...args);

// A tone is the CSS class that colours a state.
const statesByTone = {
  good: ['done', 'passed', 'added'],
  bad: ['failed', 'invalid', 'deleted'],
  warn: ['incomplete', 'interrupted', 'budget', 'stopped'],
  busy: ['running', 'in_progress', 'planned', 'modified'],
};
const signs = {good: '✓', bad: '✕', warn: '!', busy: '●', plain: '○'};

const tone = state => Object.keys(statesByTone).find(name => statesByTone[name].includes(state)) ?? 'plain';
const badge = state => h(`span.status.${tone(state)}`, state.replace('_', ' '));
const sign = state => h(`span.toned.${tone(state)}`, {role: 'img', 'aria-label': state, title: state}, signs[tone(state)]);
const meter = (part, whole) => h('span.meter', h('span', {style: {width: `${whole ? 100 * part / whole : 0}%`}}));
const block = text => h('pre.block', text);
const figure = (name, value, detail) => h('div', h('dt', name), h('dd', value, h('small', detail)));

function card(title, aside, ...body) {
  const head = h('div.row', h('h2', title), aside && h('div.row.end', aside));
  return h('section.card.stack', head, body);
}

// fillLater returns node at once, and then fills it with what make() promises, or with its failure.
function fillLater(node, make) {
  node.setAttribute('aria-busy', true);
  Promise.resolve()
    .then(make)
    .catch(error => h('p.toned.bad', `This cannot be shown: ${error.message} Write the report again with muster show --html.`))
    .then(content => fill(node, content).removeAttribute('aria-busy'));
  return node;
}

// fold is a row that makes its body when it is first opened.
function fold(summary, makeBody, open) {
  let hasBody = false;
  function addBody() {
    if (hasBody) return;
    hasBody = true;
    node.append(fillLater(h('div.stack'), makeBody));
  }
  const node = h('details.fold', {toggle: addBody, open: open ? '' : null}, h('summary', summary));
  if (open) addBody();
  return node;
}

// paged draws one page of a list at a time. Its show() takes the list, and perhaps a position to include.
function paged(size, draw) {
  let list, start;
  function turn(by) {
    if (start + by < 0 || start + by >= list.length) return;
    node.show(list, start + by);
    if (node.getBoundingClientRect().top < 0) node.scrollIntoView();
  }
  const rows = h('div.rows');
  const position = h('span.muted', {role: 'status'});
  const back = h('button', {'aria-label': 'Previous page', click: () => turn(-size)}, '←');
  const next = h('button', {'aria-label': 'Next page', click: () => turn(size)}, '→');
  const pager = h('div.row.pager', position, back, next);
  const node = h('div.stack', rows);
  node.show = (all, at = 0) => {
    list = all;
    start = at - at % size;
    const page = list.slice(start, start + size);
    fill(rows, page.length ? draw(page) : h('p.muted', 'Nothing matches.'));
    fill(position, `${number(start + 1)}–${number(start + page.length)} of ${number(list.length)}`);
    back.setAttribute('aria-disabled', start === 0);
    next.setAttribute('aria-disabled', start + size >= list.length);
    if (list.length <= size) pager.remove();
    else if (!pager.parentNode) node.append(pager);
    return node;
  };
  return node;
}

// search is a search box. On each change, it calls onChange with a function that says whether any of some texts match.
function search(label, onChange) {
  function input(event) {
    const query = event.target.value.trim().toLowerCase();
    onChange((...texts) => texts.some(text => text?.toLowerCase().includes(query)));
  }
  return h('input', {type: 'search', placeholder: label, 'aria-label': label, input});
}
