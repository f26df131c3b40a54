import pg from 'pg';
import type { Clock, Timer } from '../../../../../shared/src/clock.js';
import type { Announcement } from '../sql.js';
import { abandon, connectionConfig } from './connection.js';

export const CHANNEL = 'muster_commits';
const RETRY_MS = 1_000;
const CHECK_MS = 15_000;

/** Hears other hubs' announcements on a connection of its own, which it keeps up for as long as it is open. */
export class Listener {
  private client: pg.Client | undefined;
  private timer: Timer | undefined;

  constructor(
    private readonly url: string,
    private readonly ownName: string,
    private readonly clock: Clock,
    private readonly heard: (kind: Announcement) => void,
  ) {}

  async open(): Promise<void> {
    const client = new pg.Client(connectionConfig(this.url));
    this.client = client;
    client.on('error', () => this.reopen(client));
    client.on('notification', ({ payload }) => {
      if (!payload?.endsWith(this.ownName)) this.heard(payload?.startsWith('news') ? 'news' : 'work');
    });
    try {
      await client.connect();
      await this.listen(client);
      // Something may have been announced while nobody listened.
      this.heard('work');
    } catch {
      this.reopen(client);
    }
  }

  close(): void {
    this.timer?.cancel();
    if (this.client) abandon(this.client);
    this.client = undefined;
  }

  /** Said again now and then, since a link that died in silence raises no error until it is used. */
  private async listen(client: pg.Client): Promise<void> {
    await client.query(`LISTEN ${CHANNEL}`);
    if (this.client !== client) return;
    this.timer = this.clock.after(CHECK_MS, () => void this.listen(client).catch(() => this.reopen(client)));
  }

  private reopen(client: pg.Client): void {
    if (this.client !== client) return;
    this.close();
    this.timer = this.clock.after(RETRY_MS, () => void this.open());
  }
}
