// An earlier step may have left links anywhere in the checkout and the home. So the sidecar's own process touches
// neither: system programs do, in the attempt's sandbox.
import { delimiter } from 'node:path';
import { foldersOn } from '../../../shared/src/node/find-on-path.js';
import type { Executor } from '../execution/executor.js';
import { captureStream } from '../process/capture.js';

const SYSTEM_FOLDERS = ['/usr/bin', '/bin', '/usr/local/bin'];
const MOST_OUTPUT_BYTES = 64 * 1024 * 1024;

export interface Script {
  /** What it does, as the end of a sentence that begins "the sidecar could not". */
  does: string;
  /** For `sh`, which stops at the first failure. */
  text: string;
  args?: readonly string[];
  input?: string;
  /** Folders of the sidecar's that it may read. */
  reads?: string[];
  /** In place of the helpers' own, which holds nothing of the task's. */
  env?: Record<string, string>;
}

function ownEnvironment(): Record<string, string> {
  // Some systems, such as NixOS, keep their programs elsewhere.
  const others = foldersOn(process.env.PATH);
  return { PATH: [...SYSTEM_FOLDERS, ...others].join(delimiter), LC_ALL: 'C' };
}

/** Runs scripts in an attempt's checkout. Each method throws if its script fails. */
export class Helpers {
  constructor(
    private readonly executor: Pick<Executor, 'lending'>,
    private readonly checkout: string,
    private readonly signal: AbortSignal,
  ) {}

  /** If `take` throws, the script is stopped. */
  async stream(
    { does, text, args = [], input, reads = [], env }: Script,
    take: (chunk: Buffer) => void,
  ): Promise<void> {
    const { checkout: cwd, signal } = this;
    signal.throwIfAborted();
    const spec = { command: ['/bin/sh', '-ec', text, 'sh', ...args], cwd, env: env ?? ownEnvironment(), input, signal };
    const { code, stderr, startError } = await captureStream(this.executor.lending({ read: reads }), spec, take);
    if (code === 0) return;
    const cause = startError?.message ?? (stderr.trim().split('\n')[0]?.slice(0, 300) || `exit status ${code}`);
    throw new Error(`the sidecar could not ${does} (${cause})`);
  }

  async output(script: Script): Promise<string> {
    const chunks: Buffer[] = [];
    let bytes = 0;
    await this.stream(script, (chunk) => {
      bytes += chunk.length;
      if (bytes > MOST_OUTPUT_BYTES) throw new Error(`the sidecar could not ${script.does} (there are too many)`);
      chunks.push(Buffer.from(chunk));
    });
    return Buffer.concat(chunks).toString();
  }

  /** For a script that ends each name with a NUL. */
  async names(script: Script): Promise<string[]> {
    return (await this.output(script)).split('\0').slice(0, -1);
  }
}
