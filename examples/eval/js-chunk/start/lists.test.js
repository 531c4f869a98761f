import assert from 'node:assert/strict';
import test from 'node:test';

import {last, unique} from './lists.js';

test('unique keeps the first of each', () => {
  assert.deepEqual(unique([2, 1, 2, 3, 1]), [2, 1, 3]);
});

test('last returns the last item', () => {
  assert.equal(last([1, 2, 3]), 3);
});
