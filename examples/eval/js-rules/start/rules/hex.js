export function hex(value) {
  const good = /^[0-9a-f]+$/i.test(value);
  if (!good) throw new Error('must be hexadecimal');
}
