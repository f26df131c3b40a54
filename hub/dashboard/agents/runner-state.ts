import type { AgentRunner } from '../../../shared/client/index.js';
import type { Tone } from '../controls/status.js';

export function runnerState({ available, reason, circuit }: AgentRunner): {
  tone: Tone;
  label: string;
  reason?: string | null;
} {
  if (!available) return { tone: 'bad', label: 'Unavailable', reason };
  if (circuit?.state === 'open') return { tone: 'bad', label: 'Circuit open', reason: circuit.reason };
  if (circuit?.state === 'half_open') return { tone: 'warn', label: 'Circuit half open', reason: circuit.reason };
  return { tone: 'good', label: 'Ready' };
}
