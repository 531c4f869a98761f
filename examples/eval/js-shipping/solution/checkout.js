import {shippingCost, subtotalOf} from './pricing.js';

// What the customer sees before paying.
export function summary(items) {
  const subtotal = subtotalOf(items);
  const shipping = shippingCost(subtotal);
  return {
    subtotal,
    shipping,
    total: subtotal + shipping,
  };
}
