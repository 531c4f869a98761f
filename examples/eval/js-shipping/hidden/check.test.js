import assert from 'node:assert/strict';
import test from 'node:test';

import {summary} from './checkout.js';
import {shippingCost} from './pricing.js';

test('shipping is free from 5000', () => assert.deepEqual([1, 4999, 5000, 9000].map((cents) => shippingCost(cents)), [499, 499, 0, 0]));

test('the summary includes it', () => {
  assert.deepEqual(summary([{price: 2400, quantity: 2}]), {subtotal: 4800, shipping: 499, total: 5299});
  assert.deepEqual(summary([{price: 2500, quantity: 2}]), {subtotal: 5000, shipping: 0, total: 5000});
});
