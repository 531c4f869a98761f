export function port(value) {
  const good = Number.isInteger(value) && value > 0 && value < 65536;
  if (!good) throw new Error('must be a port');
}
