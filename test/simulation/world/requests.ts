import { StoreUnavailable } from '../../../hub/src/store/db/sql.js';
import { sleep } from '../../../shared/src/clock.js';
import { Refusal } from '../../../shared/src/problem.js';
import { pick } from './chance.js';
import type { HubHost, Served } from './hub-host.js';
import type { Link } from './link.js';
import type { Stage } from './stage.js';
import type { Life } from './timeline.js';

const LONGEST_WAY_MS = 40;
const PATIENCE_MS = 2_000;
const ANSWER_LOST_ONE_IN = 12;

/** What stands in for a sidecar's HTTP. A request that was given up may still arrive, and an answer may be lost. */
export class Requests {
  constructor(
    private readonly stage: Stage,
    private readonly life: Life,
    private readonly link: Link,
    private readonly hubs: readonly HubHost[],
  ) {}

  /** Asks until a hub answers. Resolves to nothing if that refuses, or once `signal` aborts. */
  async ask<T>(signal: AbortSignal, request: (hub: Served) => Promise<T>): Promise<T | undefined> {
    const answered = new AbortController();
    let answer: T | undefined;
    const hear = (value: T | undefined): void => {
      answer ??= value;
      answered.abort();
    };
    const over = AbortSignal.any([signal, answered.signal]);
    while (!over.aborted) {
      this.send(request, hear);
      await sleep(this.life, PATIENCE_MS, over);
    }
    return answer;
  }

  private send<T>(request: (hub: Served) => Promise<T>, hear: (value: T | undefined) => void): void {
    const { chance, oracle } = this.stage;
    const hub = pick(this.hubs, chance.below(this.hubs.length))?.listener;
    if (!hub || this.link.isPartitioned) return;
    const reply = (value: T | undefined): void => {
      if (!chance.oneIn(ANSWER_LOST_ONE_IN)) this.life.after(chance.below(LONGEST_WAY_MS), () => hear(value));
    };
    hub.life.after(chance.below(LONGEST_WAY_MS), () =>
      request(hub).then(reply, (error) => {
        if (error instanceof Refusal) reply(undefined);
        else if (!(error instanceof StoreUnavailable)) oracle.fail(`a request threw ${error.stack}`);
      }),
    );
  }
}
