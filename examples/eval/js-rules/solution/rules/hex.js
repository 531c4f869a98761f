export function hex(value) {
  const good = /^[0-9a-f]+$/i.test(value);
  return good ? {ok: true} : {ok: false, error: 'must be hexadecimal'};
}
