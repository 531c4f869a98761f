// Elements and formats. All text goes through visible() and into text nodes or attributes, never into markup.

// Characters that would hide or reorder the text around them.
const unseen = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]|\r(?!\n)/g;
const visible = text => String(text).replace(unseen, c => c < ' '
  ? String.fromCharCode(0x2400 + c.charCodeAt(0))
  : `<U+${c.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}>`);

// fill replaces the children of node. Lists are flattened, and false, null and '' are left out.
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child instanceof Node ? child : visible(child));
  }
  return node;
}

// builder's function takes 'tag.class.class', perhaps an object of attributes and listeners, and children.
const builder = namespace => (selector, ...children) => {
  const [tag, ...classes] = selector.split('.');
  const node = document.createElementNS(namespace, tag);
  if (classes.length) node.setAttribute('class', classes.join(' '));
  for (const [name, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (name === 'style') Object.assign(node.style, value); // the policy forbids the attribute
    else if (typeof value === 'function') node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, visible(value));
  }
  return fill(node, children);
};
const h = builder('http://www.w3.org/1999/xhtml');
const svg = builder('http://www.w3.org/2000/svg');

const number = new Intl.NumberFormat('en').format;
const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumFractionDigits: 1}).format;
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
const percent = (part, whole) => whole ? `${Math.round(100 * part / whole)}%` : '–';
const sum = (list, of) => list.reduce((total, x) => total + of(x), 0);
const firstLine = (text = '') => text.trimStart().slice(0, 200).split(/\r?\n/, 1)[0];
const dollars = usd => usd > 0 && usd < 0.0001 ? '<$0.0001' : '$' + usd.toFixed(usd && usd < 1 ? 4 : 2);
const cost = usage => !usage.requests ? '–' : usage.cost_usd == null ? 'unknown' : (usage.estimated ? '~' : '') + dollars(usage.cost_usd);
const tokens = usage => usage.input_tokens + usage.output_tokens;

function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 59950) return `${+(ms / 1000).toFixed(1)}s`;
  const s = Math.round(ms / 1000);
  const [large, unit, small, subunit] = s < 3600 ? [s / 60, 'm', s % 60, 's'] : [s / 3600, 'h', Math.floor(s / 60) % 60, 'm'];
  return Math.floor(large) + unit + (small ? ` ${small}${subunit}` : '');
}

const tones = new Map(Object.entries({
  good: ['done', 'passed', 'added'], bad: ['failed', 'invalid', 'deleted'],
  warn: ['incomplete', 'interrupted', 'budget', 'stopped'], busy: ['running', 'in_progress', 'planned', 'modified'],
}).flatMap(([tone, states]) => states.map(state => [state, tone])));
const tone = state => tones.get(state) ?? 'plain';
const badge = state => h(`span.status.${tone(state)}`, state.replace('_', ' '));
const signs = {good: '✓', bad: '✕', warn: '!', busy: '●', plain: '○'};
const sign = state => h(`span.toned.${tone(state)}`, {role: 'img', 'aria-label': state, title: state}, signs[tone(state)]);
const meter = (part, whole) => h('span.meter', h('span', {style: {width: `${whole ? 100 * part / whole : 0}%`}}));
const card = (title, aside, ...body) => h('section.card.stack', h('div.row', h('h2', title), aside && h('div.row.end', aside)), body);
const block = text => h('pre.block', text);
const figure = (name, value, detail) => h('div', h('dt', name), h('dd', value, h('small', detail)));

// later fills node with what make() promises, or with its failure.
function later(node, make) {
  node.setAttribute('aria-busy', true);
  Promise.resolve().then(make).catch(error => h('p.toned.bad', `This cannot be shown: ${error.message} Write the report again with muster show --html.`))
    .then(content => fill(node, content).removeAttribute('aria-busy'));
  return node;
}

// fold is a row that makes its body when it is first opened.
function fold(summary, body, open) {
  let made;
  const make = () => { if (!made) node.append(made = later(h('div.stack'), body)); };
  const node = h('details.fold', {toggle: make, open: open ? '' : null}, h('summary', summary));
  if (open) make();
  return node;
}

// paged draws one page of a list at a time. Its show() takes the list, and perhaps a position to include.
function paged(size, draw) {
  let list, start;
  const rows = h('div.rows'), place = h('span.muted', {role: 'status'});
  const button = (label, name, by) => h('button', {'aria-label': name, click() {
    if (start + by < 0 || start + by >= list.length) return;
    node.show(list, start + by);
    if (node.getBoundingClientRect().top < 0) node.scrollIntoView();
  }}, label);
  const back = button('←', 'Previous page', -size), next = button('→', 'Next page', size);
  const pager = h('div.row.pager', place, back, next), node = h('div.stack');
  node.show = (all, at = 0) => {
    [list, start] = [all, at - at % size];
    const page = list.slice(start, start + size);
    fill(rows, page.length ? draw(page) : h('p.muted', 'Nothing matches.'));
    fill(place, `${number(start + 1)}–${number(start + page.length)} of ${number(list.length)}`);
    back.setAttribute('aria-disabled', start === 0);
    next.setAttribute('aria-disabled', start + size >= list.length);
    if (list.length <= size) pager.remove();
    else if (!pager.parentNode) node.append(pager);
    return node;
  };
  node.append(rows);
  return node;
}

// search is a box that passes a test for texts to changed.
const search = (label, changed) => h('input', {type: 'search', placeholder: label, 'aria-label': label, input(event) {
  const query = event.target.value.trim().toLowerCase();
  changed((...texts) => texts.some(text => text?.toLowerCase().includes(query)));
}});
