export function positive(value) {
  const good = value > 0;
  return good ? {ok: true} : {ok: false, error: 'must be positive'};
}
