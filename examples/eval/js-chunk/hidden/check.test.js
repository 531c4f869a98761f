import assert from 'node:assert/strict';
import test from 'node:test';

import {chunk, last, unique} from './lists.js';

test('chunk splits a list and leaves it alone', () => {
  const items = [1, 2, 3, 4, 5];
  assert.deepEqual(chunk(items, 2), [[1, 2], [3, 4], [5]]);
  assert.deepEqual(items, [1, 2, 3, 4, 5]);
  assert.deepEqual(chunk(['a', 'b'], 1), [['a'], ['b']]);
  assert.deepEqual(chunk(['a', 'b'], 5), [['a', 'b']]);
  assert.deepEqual(chunk([], 3), []);
});

// 0.5 comes first so that a missing guard fails the test instead of looping for ever.
test('a size below 1 is refused', () => {
  for (const size of [0.5, 0, -1]) {
    assert.throws(() => chunk([1], size), RangeError);
  }
});

test('the other helpers stay', () => assert.deepEqual([unique([1, 1, 2]), last([1, 2])], [[1, 2], 2]));
