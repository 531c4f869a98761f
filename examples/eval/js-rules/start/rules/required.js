export function required(value) {
  const good = value !== undefined && value !== null && value !== '';
  if (!good) throw new Error('must be given');
}
