import assert from 'node:assert/strict';
import test from 'node:test';

import {summary} from './checkout.js';

test('the subtotal counts quantities', () => {
  assert.equal(summary([{price: 300, quantity: 2}, {price: 150, quantity: 1}]).subtotal, 750);
});

test('a small order pays for shipping', () => {
  assert.deepEqual(summary([{price: 1000, quantity: 1}]), {subtotal: 1000, shipping: 499, total: 1499});
});
