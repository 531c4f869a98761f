export function slug(value) {
  const good = /^[a-z]+(-[a-z]+)*$/.test(value);
  return good ? {ok: true} : {ok: false, error: 'must be a slug'};
}
