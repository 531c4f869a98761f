import {splitName} from './names.js';

export function greeting(user) {
  const [first] = splitName(user.name);
  return `Hi ${first},`;
}

export function recipient(user) {
  return `${user.name} <${user.email}>`;
}
