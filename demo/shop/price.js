// Part of the demo's sample repository. Its two faults are there for the sample agent to mend.
const BULK_QUANTITY = 10;
const BULK_DISCOUNT = 0.1;

export function withTax(cents, rate) {
  return Math.floor(cents * (1 + rate));
}

export function total(cents, quantity) {
  const discount = quantity > BULK_QUANTITY ? BULK_DISCOUNT : 0;
  return cents * quantity * (1 - discount);
}
