// An array in PostgreSQL's binary form, which spares both ends the escaping of every quote in the rows' JSON.
// It is five 32-bit numbers (dimensions, whether it has nulls, the elements' type, their count, the first index), and
// then each element after its length, which is -1 for null.
import type { ColumnType, SqlValue } from '../sql.js';

const HEADER_BYTES = 20;
const LENGTH_BYTES = 4;

interface ElementType {
  name: string;
  oid: number;
  size(value: never): number;
  write(target: Buffer, value: never, offset: number): void;
}

export const ELEMENT_TYPES: Record<ColumnType, ElementType> = {
  integer: {
    name: 'bigint',
    oid: 20,
    size: () => 8,
    write: (target, value: number, offset) => target.writeBigInt64BE(BigInt(value), offset),
  },
  real: {
    name: 'float8',
    oid: 701,
    size: () => 8,
    write: (target, value: number, offset) => target.writeDoubleBE(value, offset),
  },
  text: {
    name: 'text',
    oid: 25,
    size: (value: string) => Buffer.byteLength(value),
    write: (target, value: string, offset) => target.write(value, offset),
  },
  blob: {
    name: 'bytea',
    oid: 17,
    size: (value: Buffer) => value.length,
    write: (target, value: Buffer, offset) => value.copy(target, offset),
  },
};

export function binaryArray(type: ColumnType, values: readonly SqlValue[]): Buffer {
  const { oid, size, write } = ELEMENT_TYPES[type];
  const sizes = values.map((value) => (value === null ? -1 : size(value as never)));
  const bytes = Buffer.allocUnsafe(sizes.reduce((sum, each) => sum + LENGTH_BYTES + Math.max(each, 0), HEADER_BYTES));
  let offset = 0;
  for (const word of [1, sizes.includes(-1) ? 1 : 0, oid, values.length, 1]) offset = bytes.writeInt32BE(word, offset);
  sizes.forEach((length, index) => {
    offset = bytes.writeInt32BE(length, offset);
    if (length <= 0) return;
    write(bytes, values[index] as never, offset);
    offset += length;
  });
  return bytes;
}
