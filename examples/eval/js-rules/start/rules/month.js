export function month(value) {
  const good = Number.isInteger(value) && value >= 1 && value <= 12;
  if (!good) throw new Error('must be a month');
}
