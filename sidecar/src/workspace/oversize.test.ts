import { expect, it } from 'vitest';
import { chooseLeftOut } from './oversize.js';

const MIB = 1024 * 1024;
const many = (folder: string, count: number) =>
  Array.from({ length: count }, (_, n) => ({ path: `${folder}${n}`, bytes: 1_000 }));
const fix = { path: 'src/fix.js', bytes: 5_000 };
const leftOut = (files, tracked = ['src/']) =>
  chooseLeftOut([fix, ...files], 2 * MIB, (folder) => !tracked.includes(folder)).map(({ path }) => path);

it('takes a new folder of small files before a source file that is larger than each', () => {
  expect(leftOut(many('src/build/', 2_000))).toEqual(['src/build/']);
});

it('takes only the part of a new folder that makes it large', () => {
  expect(leftOut([{ path: 'app/main.js', bytes: 10 }, ...many('app/dist/', 2_000)])).toEqual(['app/dist/']);
});

it('takes the largest files, and no more than it must', () => {
  const files = [3, 1.5, 4].map((size) => ({ path: `out/${size}`, bytes: size * MIB }));
  expect(leftOut(files)).toEqual(['out/4', 'out/3']);
});
