import { createReadStream } from 'node:fs';
import { access, constants, stat } from 'node:fs/promises';
import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { messageOf } from '../../../shared/src/problem.js';
import type { Logbook } from '../attempt/logbook.js';
import type { ArtifactSource } from '../link/hub-api.js';
import { type Fence, pin } from '../sandbox/fence.js';
import { callBounded } from './bounded-call.js';
import { LEADS_OUTSIDE, type Matches } from './match-files.js';

const MATCH_LIMIT_MS = 20_000;
const WARNINGS_OF_A_KIND = 10;
const NAME_TAKEN = "Muster's own artifact has that name";
/** More than any secret is long, so that one which spans two reads is seen. */
const OVERLAP = 8_192;
/** Indenting can make deep JSON sixty times as long. */
const LONGEST_INDENTED = 256 * 1024;

const sizeOf = async (source: ArtifactSource): Promise<number> =>
  'file' in source ? (await stat(source.file)).size : source.bytes.length;

/** Sends one attempt's artifacts to the hub, within its limits. What does not get there becomes a warning. */
export class Artifacts {
  private readonly names = new Set<string>();
  private readonly warned = new Map<string, number>();
  private bytes = 0;

  constructor(
    private readonly upload: (name: string, source: ArtifactSource) => Promise<void>,
    private readonly logbook: Pick<Logbook, 'masker' | 'warn'>,
    private readonly signal: AbortSignal,
  ) {}

  async saveJson(name: string, value: unknown): Promise<void> {
    const compact = JSON.stringify(value);
    const json = compact.length > LONGEST_INDENTED ? compact : JSON.stringify(value, null, 2);
    const text = this.logbook.masker.mask(`${json}\n`);
    await this.save(name, { bytes: Buffer.from(text) });
  }

  /** Returns whether the hub has it. */
  async save(name: string, source: ArtifactSource): Promise<boolean> {
    try {
      if ('file' in source) await access(source.file, constants.R_OK);
      const obstacle = this.obstacle(name, await sizeOf(source));
      if (obstacle) return this.skip(name, obstacle);
      await this.upload(name, source);
      await this.count(name, source);
      return true;
    } catch (error) {
      return this.skip(name, messageOf(error));
    }
  }

  /** For an artifact that the hub has. */
  async count(name: string, source: ArtifactSource): Promise<void> {
    this.names.add(name);
    this.bytes += await sizeOf(source);
    await this.warnOfSecrets(name, source);
  }

  async warnOfSecrets(name: string, source: ArtifactSource): Promise<void> {
    if ('file' in source && (await this.holdsSecret(source.file))) {
      this.warn('secret_in_artifact', `${name} holds the value of a secret variable. Files are not masked.`);
    }
  }

  /**
   * Saves what `globs` name under `folder`, except a file that would pass for the artifact `reserved`. Returns the
   * globs that name something outside the folder outright.
   */
  async collect(
    folder: string,
    globs: string[],
    { reserved, fence }: { reserved?: string; fence?: Fence },
  ): Promise<string[]> {
    const call = {
      module: new URL('./match-files.js', import.meta.url).href,
      name: 'matchFiles',
      args: [folder, globs, fence],
    };
    const matches = await callBounded<Matches>(call, MATCH_LIMIT_MS, this.signal).catch((error) => {
      this.skip(globs.join(', '), `the search failed: ${messageOf(error)}`);
    });
    if (!matches) return [];
    const { files, outside, refused } = matches;
    if (files.length + outside.length + refused.length === 0) {
      this.warn('no_artifacts', `No file matches ${globs.join(', ')}.`);
    }
    for (const name of outside) this.skip(name, LEADS_OUTSIDE);
    for (const { name, reason } of refused) this.skip(name, reason);
    for (const { name, path } of files.slice(0, LIMITS.artifactsPerAttempt + 1)) {
      if (name === reserved) this.skip(name, NAME_TAKEN);
      else await this.saveWithin(fence, name, path);
    }
    return outside;
  }

  private async saveWithin(fence: Fence | undefined, name: string, path: string): Promise<void> {
    const file = pin(path, fence);
    if (file?.stats.isFile()) await this.save(name, { file: file.path });
    else this.skip(name, fence ? LEADS_OUTSIDE : 'it is gone');
    file?.release();
  }

  private obstacle(name: string, size: number): string | undefined {
    if (this.names.has(name)) return NAME_TAKEN;
    if (this.names.size >= LIMITS.artifactsPerAttempt)
      return `an attempt may have ${LIMITS.artifactsPerAttempt} artifacts`;
    if (this.bytes + size <= LIMITS.artifactBytes) return undefined;
    return `its ${formatBytes(size)} would pass the limit of ${formatBytes(LIMITS.artifactBytes)} for an attempt`;
  }

  private async holdsSecret(file: string): Promise<boolean> {
    let window = '';
    for await (const piece of createReadStream(file, { encoding: 'utf8' })) {
      window = window.slice(-OVERLAP) + piece;
      if (this.logbook.masker.mask(window) !== window) return true;
    }
    return false;
  }

  private skip(name: string, reason: string): false {
    this.warn('artifact_skipped', `${name} was not saved: ${reason}.`);
    return false;
  }

  private warn(code: string, message: string): void {
    const count = (this.warned.get(code) ?? 0) + 1;
    this.warned.set(code, count);
    this.logbook.warn(code, count <= WARNINGS_OF_A_KIND ? message : 'The same goes for further files.');
  }
}
