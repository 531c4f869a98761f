// Numbers, money and times as text.

const number = new Intl.NumberFormat('en').format;
const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumFractionDigits: 1}).format;
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
const percent = (part, whole) => whole ? `${Math.round(100 * part / whole)}%` : '–';
const sum = (list, valueOf) => list.reduce((total, x) => total + valueOf(x), 0);
const firstLine = (text = '') => text.trimStart().slice(0, 200).split(/\r?\n/, 1)[0];
const tokens = usage => usage.input_tokens + usage.output_tokens;
const atLeast = usage => usage.incomplete ? '≥' : '';
const countMark = usage => atLeast(usage) || (usage.estimated ? '~' : '');

function dollars(usd) {
  if (usd > 0 && usd < 0.0001) return '<$0.0001';
  const decimals = usd !== 0 && usd < 1 ? 4 : 2;
  return '$' + usd.toFixed(decimals);
}

function cost(usage) {
  if (!usage.requests) return '–';
  if (usage.cost_usd == null) return 'unknown';
  return (usage.estimated ? '~' : '') + dollars(usage.cost_usd);
}

function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 59950) return `${Number((ms / 1000).toFixed(1))}s`; // more would round to 60s
  const total = Math.round(ms / 1000);
  const hours = Math.floor(total / 3600);
  const minutes = Math.floor(total / 60) % 60;
  const seconds = total % 60;
  if (hours) return minutes ? `${hours}h ${minutes}m` : `${hours}h`;
  return seconds ? `${minutes}m ${seconds}s` : `${minutes}m`;
}
