export function slug(value) {
  const good = /^[a-z]+(-[a-z]+)*$/.test(value);
  if (!good) throw new Error('must be a slug');
}
