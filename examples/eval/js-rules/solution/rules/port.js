export function port(value) {
  const good = Number.isInteger(value) && value > 0 && value < 65536;
  return good ? {ok: true} : {ok: false, error: 'must be a port'};
}
