import type { z } from 'zod';
import { LIMITS } from './limits.js';
import { summarizeErrors } from './problem.js';
import { check, compiled, nestsDeeperThan } from './validation.js';

export interface DecodedFrame<Message> {
  messages: Message[];
  /** Why the frame, or the first bad message in it, was refused. The messages before that one stand. */
  error?: string;
}

/** Room for the message and the frame around a user's JSON. */
const FRAME_DEPTH = LIMITS.jsonDepth + 8;

/** Reads a text frame. Unknown types and fields are ignored, so that peers can be upgraded one at a time. */
export function decodeFrame<Schemas extends Record<string, z.ZodType>>(
  schemas: Schemas,
  text: string,
): DecodedFrame<z.infer<Schemas[keyof Schemas]>> {
  const messages: z.infer<Schemas[keyof Schemas]>[] = [];
  let parsed: unknown;
  try {
    parsed = JSON.parse(text);
  } catch {
    return { messages, error: 'the frame is not JSON' };
  }
  if (nestsDeeperThan(parsed, FRAME_DEPTH)) return { messages, error: 'the frame is nested too deeply' };
  for (const raw of Array.isArray(parsed) ? parsed : [parsed]) {
    const type: unknown = raw?.type;
    if (typeof type !== 'string') return { messages, error: 'a message must be an object with a "type"' };
    if (!Object.hasOwn(schemas, type)) continue;
    const schema = schemas[type] as z.ZodType;
    // Only the messages about a task come often enough to repay the compiling.
    const checked = check(raw.task_id === undefined ? schema : compiled(schema), raw);
    if (checked.errors) return { messages, error: `${type}: ${summarizeErrors(checked.errors)}` };
    messages.push(checked.value as z.infer<Schemas[keyof Schemas]>);
  }
  return { messages };
}

/** Small enough that a heartbeat never waits long behind one frame. */
const PACKED_FRAME_LENGTH = 256 * 1024;

/** Packs the JSON of messages into few frames, in order. A lone or large one is a frame of its own, not in an array. */
export function packFrames(messages: readonly string[]): string[] {
  const frames: string[] = [];
  let parts: string[] = [];
  let length = 0;
  const close = (): void => {
    if (parts.length > 0) frames.push(parts.length === 1 ? (parts[0] as string) : `[${parts.join(',')}]`);
    parts = [];
    length = 0;
  };
  for (const text of messages) {
    if (length + text.length > PACKED_FRAME_LENGTH) close();
    parts.push(text);
    length += text.length + 1;
  }
  close();
  return frames;
}
