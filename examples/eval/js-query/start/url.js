export function toQuery(params) {
  const pairs = [];
  for (const [key, value] of Object.entries(params)) {
    pairs.push(`${key}=${value}`);
  }
  return pairs.join('&');
}

export function withQuery(path, params) {
  const query = toQuery(params);
  return query ? `${path}?${query}` : path;
}
