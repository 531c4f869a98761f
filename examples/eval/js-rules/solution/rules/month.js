export function month(value) {
  const good = Number.isInteger(value) && value >= 1 && value <= 12;
  return good ? {ok: true} : {ok: false, error: 'must be a month'};
}
