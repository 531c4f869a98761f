// Helpers for arrays. None of them changes its input.

export function unique(items) {
  return [...new Set(items)];
}

export function last(items) {
  return items[items.length - 1];
}
