// The first word is the first name, and all the rest is the last name.
export function splitName(fullName) {
  const words = fullName.trim().split(/\s+/);
  const first = words[0];
  const last = words.slice(1).join(' ');
  return [first, last];
}
