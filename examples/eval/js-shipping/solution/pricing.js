// All amounts are in cents.

export function lineTotal(item) {
  return item.price * item.quantity;
}

export function subtotalOf(items) {
  return items.reduce((sum, item) => sum + lineTotal(item), 0);
}

export function shippingCost(cents) {
  return cents < 5000 ? 499 : 0;
}
