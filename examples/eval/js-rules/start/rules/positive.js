export function positive(value) {
  const good = value > 0;
  if (!good) throw new Error('must be positive');
}
