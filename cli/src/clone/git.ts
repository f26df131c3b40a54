// Git in the folder that the user is in, with the user's own settings but none of their hooks.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { UserError } from '../../../shared/src/problem.js';

const TIMEOUT_MS = 10 * 60_000;
const OUTPUT_BYTES = 64 * 1024 * 1024;
const COMPLAINT_LENGTH = 1_000;

/** Applied work may have changed a hook that the repository keeps among its files. */
const NO_HOOKS = ['core.hooksPath=/dev/null', 'core.fsmonitor='];

/** Git ran, and refused. */
export class GitRefusal extends UserError {
  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

export interface GitOptions {
  input?: string;
  cwd?: string;
  /** Laid over the user's variables. */
  env?: Record<string, string>;
  /** Laid over the user's settings, each as `name=value`. */
  settings?: readonly string[];
  /** Of the input and the output. `latin1` keeps every byte of a file's name. */
  encoding?: 'utf8' | 'latin1';
}

/** Resolves to git's output, or to nothing if that is longer than `mostBytes`. */
export function gitBytes(
  args: readonly string[],
  { input = '', cwd, env, settings = [], encoding = 'utf8' }: GitOptions,
  mostBytes: number,
): Promise<Buffer | undefined> {
  const options = { cwd, env: { ...process.env, ...env }, timeout: TIMEOUT_MS, maxBuffer: mostBytes };
  const argv = [...[...NO_HOOKS, ...settings].flatMap((setting) => ['-c', setting]), ...args];
  return new Promise((resolve, reject) => {
    const child = execFile('git', argv, { ...options, encoding: 'buffer' }, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') resolve(undefined);
      else if (error.code === 'ENOENT') reject(new UserError('git is not installed, or is not on the PATH'));
      else if (error.signal && !error.killed) reject(new UserError(`git ${args[0]} was interrupted`));
      else if (typeof error.code !== 'number') reject(new UserError(`git ${args[0]} did not finish: ${error.message}`));
      else reject(new GitRefusal(`git ${args[0]}: ${stderr.toString().slice(0, COMPLAINT_LENGTH).trim()}`, error.code));
    });
    // A git that ends without reading says why in its exit.
    child.stdin?.on('error', () => {}).end(input, encoding);
  });
}

/** Resolves to git's output, without its last line end. */
export async function git(args: readonly string[], options: GitOptions = {}): Promise<string> {
  const output = await gitBytes(args, options, OUTPUT_BYTES);
  if (!output) throw new UserError(`git ${args[0]} printed more than Muster can read`);
  return output.toString(options.encoding).replace(/\n$/, '');
}

/** For a question that git answers with a refusal if the answer is "none". */
export function gitIfAny(args: readonly string[], options?: GitOptions): Promise<string | undefined> {
  return git(args, options).catch((error: unknown) =>
    error instanceof GitRefusal ? undefined : Promise.reject(error),
  );
}

/** A blob as it is stored, with no filter applied. */
export async function* blobBytes(id: string): AsyncGenerator<Uint8Array, void> {
  const child = spawn('git', ['cat-file', 'blob', id], { stdio: ['ignore', 'pipe', 'ignore'], timeout: TIMEOUT_MS });
  await once(child, 'spawn');
  const closed = once(child, 'close');
  try {
    yield* child.stdout;
    const [code] = await closed;
    if (code !== 0) throw new UserError(`git could not read the object ${id}`);
  } finally {
    child.kill();
  }
}
