/** The two faults of the sample shop, each with its cure. */
export const MENDS = [
  ['Math.floor(', 'Math.round('],
  ['quantity > BULK_QUANTITY', 'quantity >= BULK_QUANTITY'],
];
