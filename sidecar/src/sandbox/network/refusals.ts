export interface Audience {
  /** Where in the settings `network` is, for a message. */
  setting: string;
  /** The sidecar's name, for a message. */
  sidecar: string;
  say(line: string): void;
  warn(code: string, message: string): void;
}

const MOST_LOGGED = 50;
const MOST_IN_WARNING = 10;

/** Tells of what one attempt was refused. A task chooses these words, so only checked spellings may come here. */
export class Refusals {
  private readonly said = new Set<string>();
  private readonly entries = new Set<string>();
  private hasMore = false;

  constructor(private readonly to: Audience) {}

  /** Logs a line once. */
  note(line: string): void {
    if (this.said.has(line) || this.said.size > MOST_LOGGED) return;
    this.said.add(line);
    this.to.say(this.said.size > MOST_LOGGED ? 'The sandbox refused more connections, which are not listed.' : line);
  }

  /** `entry` is what `network` lacks. Returns the sentence for the log, which the task is given too. */
  add(entry: string, what: string): string {
    if (this.entries.size < MOST_IN_WARNING) this.entries.add(entry);
    else if (!this.entries.has(entry)) this.hasMore = true;
    const line = `The sandbox refused a connection to ${what}. To allow it, add "${entry}" to ${this.to.setting}.`;
    this.note(line);
    return line;
  }

  warn(): void {
    if (this.entries.size === 0) return;
    const { setting, sidecar } = this.to;
    const hosts = [...this.entries].join(', ') + (this.hasMore ? ' and more' : '');
    const advice = `If the task should reach them, add them to ${setting} in the settings of the sidecar ${sidecar}.`;
    this.to.warn('network_denied', `The sandbox refused connections to ${hosts}. ${advice}`);
  }
}
