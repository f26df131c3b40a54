// The limits on a result's `data`.
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import type { Warning } from '../../../shared/src/result.js';

/** As JSON with no spaces. */
export const LARGEST_DATA_BYTES = 4 * 1024 * 1024;

export type DataLimit = 'size' | 'depth';

export function dataWarning(passed: DataLimit): Warning {
  const limit = passed === 'depth' ? `${LIMITS.jsonDepth} levels` : formatBytes(LARGEST_DATA_BYTES);
  const message = `The result's data is past the limit of ${limit}, and was left out. Save large results as artifacts.`;
  return { code: 'data_too_large', message };
}

const hasOwnJson = (value: object): boolean => 'toJSON' in value && typeof value.toJSON === 'function';

/** Counts no byte that the JSON might lack, and stops at a limit, so its cost is bounded whatever `data` holds. */
function limitSurelyPassed(data: unknown): DataLimit | undefined {
  const ancestors: object[] = [];
  let room = LARGEST_DATA_BYTES;
  const spend = (bytes: number): DataLimit | undefined => {
    room -= bytes;
    return room < 0 ? 'size' : undefined;
  };
  const visit = (value: unknown): DataLimit | undefined => {
    if (typeof value === 'string') return spend(value.length + 2);
    if (ArrayBuffer.isView(value)) return spend(value.byteLength);
    // A cycle is left for `JSON.stringify` to name.
    if (typeof value !== 'object' || value === null || hasOwnJson(value) || ancestors.includes(value)) return spend(1);
    if (ancestors.push(value) > LIMITS.jsonDepth) return 'depth';
    const passed = spend(1) ?? (Array.isArray(value) ? visitItems(value) : visitMembers(value));
    ancestors.pop();
    return passed;
  };
  const visitItems = (items: readonly unknown[]): DataLimit | undefined => {
    for (const item of items) {
      const passed = spend(1) ?? visit(item);
      if (passed) return passed;
    }
    return undefined;
  };
  const visitMembers = (owner: object): DataLimit | undefined => {
    for (const key of Object.keys(owner)) {
      const member: unknown = owner[key as keyof object];
      const passed = member === undefined ? undefined : (spend(key.length + 4) ?? visit(member));
      if (passed) return passed;
    }
    return undefined;
  };
  return visit(data);
}

/** The JSON of `data`, or else the limit that it is past. Throws for a value that JSON cannot hold. */
export function encodeData(data: unknown): { json: string; passed?: undefined } | { passed: DataLimit } {
  const passed = limitSurelyPassed(data);
  if (passed) return { passed };
  const json: string | undefined = JSON.stringify(data);
  if (json === undefined) throw new TypeError(`it is a ${typeof data}`);
  return Buffer.byteLength(json) > LARGEST_DATA_BYTES ? { passed: 'size' } : { json };
}
