export function short(value) {
  const good = value.length <= 8;
  return good ? {ok: true} : {ok: false, error: 'must be short'};
}
