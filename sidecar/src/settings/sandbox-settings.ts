import { resolve } from 'node:path';
import { z } from 'zod';
import { expandHome } from '../../../shared/src/node/paths.js';
import { sizeBytes } from '../../../shared/src/size.js';
import { strictObject } from '../../../shared/src/validation.js';
import { hostRuleSchema } from './host-rule.js';

const MIB = 1024 * 1024;

/** A single entry needs no brackets. */
const listOf = <Item extends z.ZodType>(item: Item, most: number) =>
  z.preprocess(
    (value: z.input<Item> | z.input<Item>[]) => (typeof value === 'string' ? [value] : value),
    z.array(item).max(most),
  );

const atLeastMib = (least: number): typeof sizeBytes =>
  sizeBytes.refine((bytes) => bytes >= least * MIB, `must be at least ${least}M`);

const sandboxFields = strictObject({
  network: listOf(hostRuleSchema, 256),
  read: listOf(z.string().min(1), 64),
  write: listOf(z.string().min(1), 64),
  processes: z.int().min(16).max(4_000_000),
  memory: atLeastMib(64),
  tmp: atLeastMib(1),
}).partial();

/** Sizes are bytes, and paths are absolute once the settings are loaded. */
export type SandboxSettings = z.output<typeof sandboxFields>;

const WORDS = new Map(Object.entries({ on: true, yes: true, true: true, off: false, no: false, false: false }));

export const sandboxSchema = z.preprocess(
  (value: boolean | z.input<typeof sandboxFields>) => (typeof value === 'string' ? (WORDS.get(value) ?? value) : value),
  z.union([z.boolean(), sandboxFields], {
    error: 'must be true, false, or an object such as {network: [example.com]}',
  }),
);
type Given = z.output<typeof sandboxSchema> | undefined;

export function anchorSandbox(given: Given, folder: string): Given {
  if (typeof given !== 'object') return given;
  const anchored = (paths: string[]): string[] => paths.map((path) => resolve(folder, expandHome(path)));
  const { read, write } = given;
  return { ...given, ...(read && { read: anchored(read) }), ...(write && { write: anchored(write) }) };
}

/** Each key of a runner's own replaces the sidecar's. Nothing for a runner with no sandbox. */
export function sandboxFor(ofSidecar: Given, own: Given): SandboxSettings | undefined {
  if (!(own ?? ofSidecar)) return undefined;
  const keysOf = (given: Given): SandboxSettings => (typeof given === 'object' ? given : {});
  return { ...keysOf(ofSidecar), ...keysOf(own) };
}
