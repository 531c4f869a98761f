export function roundTo(value, step) {
  return Math.round(value / step) * step;
}
