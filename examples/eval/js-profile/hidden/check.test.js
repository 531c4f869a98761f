import assert from 'node:assert/strict';
import test from 'node:test';

import {directory} from './directory.js';
import {greeting, recipient} from './mail.js';
import {splitName} from './names.js';

test('splitName returns an object', () => {
  assert.deepEqual(splitName(' Ana de Souza '), {first: 'Ana', last: 'de Souza'});
  assert.deepEqual(splitName('Kim'), {first: 'Kim', last: ''});
});

test('the callers give the same results', () => {
  const user = {name: 'Ada Young', email: 'ada@example.com'};
  assert.equal(greeting(user), 'Hi Ada,');
  assert.equal(recipient(user), 'Ada Young <ada@example.com>');
  assert.deepEqual(directory([user, {name: 'Kim'}, {name: 'Zoe Bell'}]), ['Bell, Zoe', 'Kim', 'Young, Ada']);
});
