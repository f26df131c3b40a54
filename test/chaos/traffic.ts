// What the taps have seen: the checkpoints that a hub acknowledged, and the phase that each task is in.
import { EventEmitter, once } from 'node:events';
import type { SidecarMessage } from '../../shared/src/messages.js';
import { hashOf } from '../store/manifest.js';
import type { TestHub } from '../support/index.js';
import type { Listener } from './tap.js';
import { attemptName, type WorkEvidence } from './work-evidence.js';
import type { Phase } from './work-plan.js';

const CHECKPOINT_PATH = /^\/api\/attempts\/([\w-]+)\/(\d+)\/checkpoint(\/patch)?$/;
const LANDING_PHASES: Record<string, Phase> = { checkout: 'merge', setup: 'check', verify: 'check', push: 'push' };

export interface Sighting {
  taskId: string;
  attempt: string;
  phase: Phase;
  agent: string;
  hub: TestHub;
}

export class Traffic {
  readonly acknowledged: WorkEvidence['acknowledged'] = [];
  /** The attempts whose result has passed. */
  readonly reported = new Set<string>();
  /** The user names each. A task is not sighted before that. */
  readonly roles = new Map<string, 'work' | 'landing'>();
  private readonly patches = new Map<string, string>();
  private readonly latest = new Map<string, Sighting>();
  private readonly newlyAnswered = new Set<string>();
  /** Events, since the shortest phases are over before a poll would see them. */
  private readonly sightings = new EventEmitter();

  constructor(private readonly hasAsked: (attempt: string) => boolean) {}

  listenerAt(hub: TestHub): Listener {
    return {
      said: (agent, message) => {
        if (message.type !== 'task_result' && message.type !== 'task_progress') return;
        const where = {
          taskId: message.task_id,
          attempt: attemptName(message.task_id, message.generation),
          agent,
          hub,
        };
        if (message.type === 'task_result') this.ends(where, message);
        else if (message.phase) this.enters(where, message.phase);
      },
      stored: (path, body, answer) => {
        const [, taskId, generation, isPatch] = CHECKPOINT_PATH.exec(path) ?? [];
        if (isPatch) this.patches.set(hashOf(String(body)), String(body));
        if (!taskId || isPatch) return;
        const { work, late } = JSON.parse(String(answer));
        const attempt = attemptName(taskId, Number(generation));
        this.acknowledged.push({ attempt, late, patch: this.patches.get(work.patch) as string });
      },
    };
  }

  async next(phase: Phase): Promise<Sighting> {
    return (await once(this.sightings, phase))[0];
  }

  isCurrent(sighting: Sighting) {
    return this.latest.get(sighting.taskId) === sighting;
  }

  /** The user is about to send this hub an answer. */
  answerComes(taskId: string, hub: TestHub) {
    this.newlyAnswered.add(taskId);
    const asking = this.latest.get(taskId);
    if (asking) this.sight({ ...asking, phase: 'answer', hub });
  }

  pushArrives() {
    const pushing = [...this.latest.values()].find(({ phase }) => phase === 'push');
    if (pushing) this.sight({ ...pushing, phase: 'pushed' });
  }

  /** Its attempts are in no phase any more. */
  agentDies(name: string) {
    for (const [taskId, { agent }] of this.latest) if (agent === name) this.latest.delete(taskId);
  }

  private ends(where: Omit<Sighting, 'phase'>, { question }: SidecarMessage<'task_result'>) {
    this.reported.add(where.attempt);
    if (question) this.sight({ ...where, phase: 'report' });
    else this.latest.delete(where.taskId);
  }

  private enters(where: Omit<Sighting, 'phase'>, named: string) {
    const { taskId, attempt } = where;
    const role = this.roles.get(taskId);
    if (!role) return;
    let phase = role === 'landing' ? LANDING_PHASES[named] : (named as Phase);
    if (phase === 'deliver' && this.hasAsked(attempt)) phase = 'ask';
    if (phase === 'run' && this.newlyAnswered.delete(taskId)) phase = 'resume';
    const before = this.latest.get(taskId);
    if (before?.attempt !== attempt || before.phase !== phase) this.sight({ ...where, phase });
  }

  private sight(sighting: Sighting) {
    this.latest.set(sighting.taskId, sighting);
    this.sightings.emit(sighting.phase, sighting);
  }
}
