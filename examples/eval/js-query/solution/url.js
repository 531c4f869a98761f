export function toQuery(params) {
  const pairs = [];
  for (const [key, value] of Object.entries(params)) {
    if (value !== null && value !== undefined) {
      pairs.push(`${encodeURIComponent(key)}=${encodeURIComponent(value)}`);
    }
  }
  return pairs.join('&');
}

export function withQuery(path, params) {
  const query = toQuery(params);
  return query ? `${path}?${query}` : path;
}
