import {
  type Client,
  type ClientOptions,
  createClient,
  HubError,
  type TaskInput,
  type Waiting,
} from '../../../shared/client/index.js';
import type { Agent } from '../../../shared/src/agent.js';

/** A hub that hangs must not hold up the file. */
const TIMEOUT_MS = 3_000;
const MOST_SIDECARS = 1_000;

export type Outlook =
  | { state: 'ready' }
  | ({ state: 'waiting' } & Waiting)
  /** `refused` is for a task that the hub would not accept. With `no_hub` nothing listens at the address. */
  | { state: 'refused' | 'no_hub' | 'unknown'; message: string };

function outlookOf({ code, message }: HubError): Outlook {
  if (code === 'invalid_request') return { state: 'refused', message };
  if (code === 'not_found') return { state: 'unknown', message: 'it is too old to say' };
  if (code === 'unauthorized')
    return { state: 'unknown', message: 'it needs one of its own tokens, in --token or MUSTER_TOKEN' };
  return { state: code === 'unreachable' ? 'no_hub' : 'unknown', message };
}

/** What init asks of a hub. It does without the answers, so a failure is one more answer. */
export class HubQuestions {
  private readonly client: Client;
  private outage?: HubError;

  constructor(target: ClientOptions) {
    this.client = createClient({ ...target, timeoutMs: TIMEOUT_MS });
  }

  async sidecars(): Promise<Agent[]> {
    const answer = await this.ask(() => this.client.agents().all(MOST_SIDECARS));
    return answer instanceof HubError ? [] : answer;
  }

  async outlook(task: TaskInput): Promise<Outlook> {
    const answer = await this.ask(() => this.client.preview(task));
    if (answer instanceof HubError) return outlookOf(answer);
    return answer.waiting ? { state: 'waiting', ...answer.waiting } : { state: 'ready' };
  }

  private async ask<T>(question: () => Promise<T>): Promise<T | HubError> {
    try {
      return this.outage ?? (await question());
    } catch (error) {
      if (!(error instanceof HubError)) throw error;
      if (error.transient) this.outage = error;
      return error;
    }
  }
}
