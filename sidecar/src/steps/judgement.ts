// Apart from `judge-answer.ts`, so that only the thread which judges loads the validator.
import type { DataLimit } from '../attempt/data-limits.js';

export interface Judgement {
  /** The answer with its unknown keys, if it is JSON. */
  data?: unknown;
  /** The answer is past this limit, so it was neither checked nor kept. */
  dataPast?: DataLimit;
  unknownKeys: string[];
  /** Why it breaks the schema, unknown keys apart. */
  problem?: string;
}

/** An answer that is too large costs a warning, as any such `data` does. It is not worth a second paid run. */
export function judgeLeftOut(dataPast: DataLimit): Judgement {
  return { unknownKeys: [], ...(dataPast === 'depth' ? { problem: 'the answer is nested too deeply' } : { dataPast }) };
}
