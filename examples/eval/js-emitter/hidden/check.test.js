import assert from 'node:assert/strict';
import test from 'node:test';

import {Emitter} from './emitter.js';

test('each once listener runs once, in order', () => {
  const emitter = new Emitter(), heard = [];
  for (const name of 'ab') emitter.once(value => heard.push(name + value));
  emitter.on(value => heard.push('c' + value));
  emitter.emit(1);
  emitter.emit(2);
  assert.deepEqual(heard, ['a1', 'b1', 'c1', 'c2']);
});

test('off removes a once listener', () => {
  const emitter = new Emitter(), listener = () => assert.fail('it ran');
  emitter.once(listener);
  emitter.off(listener);
  emitter.emit(1);
});
