// The protocol sets no limit to some texts that the hub keeps in memory, or copies into events and webhooks. They are
// cut and not refused, since a sidecar would send a refused result again for ever.
import type { RunnerOffer, SidecarMessage } from '../../../shared/src/messages.js';
import type { AttemptReport, ReportedFailure } from '../../../shared/src/result.js';
import { packResult } from '../memory/packed-json.js';

/** Muster's own sidecar cuts a failure's message at 4,096. */
const LONGEST_MESSAGE = 8_192;
/** The reasons of a sidecar's runners share this. */
const REASONS_LENGTH = 32 * 1024;
/** A lighter frame holds nothing that is worth packing. */
const PACKED_FRAME_WEIGHT = 1024 * 1024;

/** A slice would keep the whole text in memory. */
function cut(text: string, length: number): string {
  return text.length <= length ? text : structuredClone(`${text.slice(0, length - 1)}…`);
}

function trimFailure(failure: ReportedFailure | null | undefined): void {
  if (failure) failure.message = cut(failure.message, LONGEST_MESSAGE);
}

function trimOffers(offers: readonly RunnerOffer[] = []): void {
  const explained = offers.filter(({ reason }) => reason);
  for (const offer of explained) offer.reason &&= cut(offer.reason, Math.floor(REASONS_LENGTH / explained.length));
}

function trimReport(report: AttemptReport | undefined, frameWeight: number): void {
  trimFailure(report?.failure);
  if (report?.result && frameWeight > PACKED_FRAME_WEIGHT) packResult(report.result);
}

/** Edits the message in place. */
export function trimMessage(message: SidecarMessage, frameWeight: number): void {
  if (message.type === 'task_result') trimReport(message, frameWeight);
  else if (message.type === 'state_report') for (const { result } of message.attempts) trimReport(result, frameWeight);
  else if (message.type === 'wake_result') trimFailure(message.failure);
  else if (message.type === 'hello' || message.type === 'agent_update') trimOffers(message.runners);
  else if (message.type === 'error') {
    message.code = cut(message.code, LONGEST_MESSAGE);
    message.message = cut(message.message, LONGEST_MESSAGE);
  }
}
