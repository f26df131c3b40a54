import type { Ending } from '../presets/run-state.js';

export const failed = (message: string): Ending => ({ kind: 'fault', fault: { kind: 'other', message } });

const CUT_OFF: Ending = { kind: 'limit', message: "it reached its model's limit of tokens" };
const REFUSED: Ending = { kind: 'fault', fault: { kind: 'refusal', message: 'It ended its turn with a refusal' } };

/** By the protocol's `stopReason`. */
export const ENDINGS = new Map<string, Ending>([
  ['end_turn', { kind: 'answered' }],
  ['max_tokens', CUT_OFF],
  ['max_turn_requests', { kind: 'limit', message: 'it reached its limit of requests in one turn' }],
  ['refusal', REFUSED],
  ['cancelled', failed('It cancelled its turn, which Muster had not asked for')],
]);

/** By the provider's word on the last response. Some agents say "end_turn" after these too. */
export const CUT_SHORT = new Map<string | undefined, Ending>([
  ['length', CUT_OFF],
  ['content_filter', REFUSED],
]);
