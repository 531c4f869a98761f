import {subtotalOf} from './pricing.js';

// What the customer sees before paying.
export function summary(items) {
  const subtotal = subtotalOf(items);
  return {
    subtotal,
    total: subtotal,
  };
}
