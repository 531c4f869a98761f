export function required(value) {
  const good = value !== undefined && value !== null && value !== '';
  return good ? {ok: true} : {ok: false, error: 'must be given'};
}
