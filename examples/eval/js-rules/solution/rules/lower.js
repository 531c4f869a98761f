export function lower(value) {
  const good = value === value.toLowerCase();
  return good ? {ok: true} : {ok: false, error: 'must be lower case'};
}
