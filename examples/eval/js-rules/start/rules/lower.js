export function lower(value) {
  const good = value === value.toLowerCase();
  if (!good) throw new Error('must be lower case');
}
