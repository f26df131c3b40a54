import { total, withTax } from './price.js';

const cases = [
  ['tax is rounded to the nearest cent', withTax(999, 0.2), 1199],
  ['nine items cost the full price', total(100, 9), 900],
  ['ten items get the bulk discount', total(100, 10), 900],
];

for (const [name, actual, expected] of cases) {
  console.log(actual === expected ? `ok      ${name}` : `not ok  ${name}: got ${actual}, not ${expected}`);
  if (actual !== expected) process.exitCode = 1;
}
