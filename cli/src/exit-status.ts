import { UserError } from '../../shared/src/problem.js';

export const EXIT = { failed: 1, usage: 2, timedOut: 124, interrupted: 130 } as const;

/** A mistake on the command line, which ends with `EXIT.usage` as those that the parser finds do. */
export class UsageError extends UserError {}
