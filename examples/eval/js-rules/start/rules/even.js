export function even(value) {
  const good = typeof value === 'number' && value % 2 === 0;
  if (!good) throw new Error('must be even');
}
