export function trimmed(value) {
  const good = value === value.trim();
  if (!good) throw new Error('must be trimmed');
}
