export function short(value) {
  const good = value.length <= 8;
  if (!good) throw new Error('must be short');
}
