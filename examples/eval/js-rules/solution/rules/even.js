export function even(value) {
  const good = typeof value === 'number' && value % 2 === 0;
  return good ? {ok: true} : {ok: false, error: 'must be even'};
}
