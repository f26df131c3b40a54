import type { Outgoing } from '../core/outgoing.js';
import type { HeldSession } from '../store/store.js';

/** How the scheduler reaches this hub's sidecars. The gateway fills it. */
export interface Sidecars {
  readonly size: number;
  held(): HeldSession[];
  deliver(sessionId: string, messages: readonly Outgoing[]): void;
  /** Closes a session that is no longer its agent's newest. */
  dismiss(sessionId: string): void;
}
