import { createWriteStream } from 'node:fs';
import { access, constants } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { backoffMs } from '../../../shared/src/backoff.js';
import { spendAnswerSchema } from '../../../shared/src/budget.js';
import type { CheckpointPart, Manifest } from '../../../shared/src/checkpoint.js';
import { type Clock, sleep } from '../../../shared/src/clock.js';
import { allMessagesSchema, type TaskMessage } from '../../../shared/src/dialogue.js';
import type { PendingPush } from '../../../shared/src/landing.js';
import {
  AGENT_HEADER,
  type AttemptContext,
  type AttemptRef,
  attemptContextSchema,
} from '../../../shared/src/messages.js';
import type { Logger } from '../../../shared/src/node/logger.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { Usage } from '../../../shared/src/result.js';
import type { Credentials } from './credentials.js';
import { problemDetail, sendRequest } from './http-request.js';
import { type ArtifactSource, type HubApi, HubRefusal } from './hub-api.js';

export interface HttpHubOptions {
  agent: string;
  addresses: readonly string[];
  /** The one that the link uses, which is tried first. */
  currentAddress(): string;
  credentials: Credentials;
  clock: Clock;
  logger: Logger;
}

const FIRST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 5_000;
/** 401 is among them because a token may be in the middle of its rotation. */
const PASSING_STATUSES = [401, 408, 429];

/** An error from the file system names a path; one from the network does not. */
const isLocalFault = (error: unknown): boolean => {
  const { path, code } = error as NodeJS.ErrnoException;
  return path !== undefined || code === 'ENOSPC' || code === 'EISDIR';
};

const jsonBody = (value: object): ArtifactSource => ({
  bytes: Buffer.from(JSON.stringify(value)),
  type: 'application/json',
});

export class HttpHubApi implements HubApi {
  constructor(private readonly options: HttpHubOptions) {}

  async context(attempt: AttemptRef, signal: AbortSignal): Promise<AttemptContext> {
    return attemptContextSchema.parse(await this.call(attempt, 'context', signal, json));
  }

  async messages(attempt: AttemptRef, signal: AbortSignal): Promise<TaskMessage[]> {
    return allMessagesSchema.parse(await this.call(attempt, 'messages', signal, json)).items;
  }

  async isAtCap(attempt: AttemptRef, usage: Usage | undefined, signal: AbortSignal): Promise<boolean> {
    return spendAnswerSchema.parse(await this.call(attempt, 'spend', signal, json, jsonBody({ usage }))).at_cap;
  }

  downloadPatch(attempt: AttemptRef, file: string, signal: AbortSignal): Promise<void> {
    return this.download(attempt, 'context/patch', file, signal);
  }

  downloadPart(
    attempt: AttemptRef,
    index: number,
    part: CheckpointPart,
    file: string,
    signal: AbortSignal,
  ): Promise<void> {
    return this.download(attempt, `context/sources/${index}/${part}`, file, signal);
  }

  downloadLocalChanges(attempt: AttemptRef, file: string, signal: AbortSignal): Promise<void> {
    return this.download(attempt, 'context/local-changes', file, signal);
  }

  async uploadPart(attempt: AttemptRef, part: CheckpointPart, file: string, signal: AbortSignal): Promise<void> {
    await this.call(attempt, `checkpoint/${part}`, signal, (response) => response.toArray(), { file });
  }

  saveCheckpoint(attempt: AttemptRef, manifest: Manifest, signal: AbortSignal): Promise<void> {
    return this.putJson(attempt, 'checkpoint', manifest, signal);
  }

  recordPush(attempt: AttemptRef, push: PendingPush | null, signal: AbortSignal): Promise<void> {
    return this.putJson(attempt, 'push', { push }, signal);
  }

  async uploadArtifact(attempt: AttemptRef, name: string, source: ArtifactSource, signal: AbortSignal): Promise<void> {
    if ('file' in source) await access(source.file, constants.R_OK);
    await this.call(attempt, `artifacts/${encodeURIComponent(name)}`, signal, (response) => response.toArray(), source);
  }

  private async putJson(attempt: AttemptRef, path: string, value: object, signal: AbortSignal): Promise<void> {
    await this.call(attempt, path, signal, (response) => response.toArray(), jsonBody(value));
  }

  private download(attempt: AttemptRef, path: string, file: string, signal: AbortSignal): Promise<void> {
    return this.call(attempt, path, signal, (response) => pipeline(response, createWriteStream(file, { mode: 0o600 })));
  }

  private async call<T>(
    { task_id, generation }: AttemptRef,
    path: string,
    signal: AbortSignal,
    read: (response: IncomingMessage) => Promise<T>,
    body?: ArtifactSource,
  ): Promise<T> {
    const { addresses, agent, credentials, clock, logger } = this.options;
    const first = addresses.indexOf(this.options.currentAddress());
    for (let tries = 0; ; tries++) {
      const hub = addresses[(first + tries) % addresses.length];
      const url = new URL(`api/attempts/${task_id}/${generation}/${path}`, hub);
      try {
        const response = await sendRequest({ url, credentials, signal, body, headers: { [AGENT_HEADER]: agent } });
        const status = response.statusCode ?? 0;
        if (status < 300) return await read(response);
        const detail = await problemDetail(response);
        throw status >= 500 || PASSING_STATUSES.includes(status) ? new Error(detail) : new HubRefusal(status, detail);
      } catch (error) {
        if (error instanceof HubRefusal || isLocalFault(error)) throw error;
        const reason = messageOf(error);
        if (!signal.aborted) {
          logger[tries === 0 ? 'warn' : 'debug'](
            { task_id, hub, path, reason },
            'a request to the hub failed; retrying',
          );
        }
        await sleep(clock, backoffMs(Math.floor(tries / addresses.length), FIRST_WAIT_MS, LONGEST_WAIT_MS), signal);
        if (signal.aborted) throw new Error(`the hub did not take the request in time (${reason})`);
      }
    }
  }
}
