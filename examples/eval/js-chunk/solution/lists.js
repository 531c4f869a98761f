// Helpers for arrays. None of them changes its input.

export function unique(items) {
  return [...new Set(items)];
}

export function last(items) {
  return items[items.length - 1];
}

export function chunk(items, size) {
  if (size < 1) {
    throw new RangeError(`size must be at least 1, not ${size}`);
  }
  const chunks = [];
  for (let i = 0; i < items.length; i += size) {
    chunks.push(items.slice(i, i + size));
  }
  return chunks;
}
