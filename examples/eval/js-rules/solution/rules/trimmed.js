export function trimmed(value) {
  const good = value === value.trim();
  return good ? {ok: true} : {ok: false, error: 'must be trimmed'};
}
