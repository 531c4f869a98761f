import {splitName} from './names.js';

export function entry(user) {
  const [first, last] = splitName(user.name);
  return last ? `${last}, ${first}` : first;
}

export function directory(users) {
  return users.map(entry).sort();
}
