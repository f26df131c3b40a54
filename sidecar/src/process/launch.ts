import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, existsSync, mkdirSync, openSync, unlinkSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { argvOf } from '../../../shared/src/shell.js';
import { inheritedDescriptors } from './inherited.js';
import type { PipePool } from './pipe-pool.js';
import { MARK_DESCRIPTOR, MARK_VARIABLE } from './process-table.js';
import type { ProcessSpec } from './types.js';

export interface Launched {
  child: ChildProcess;
  /** Call it once, when the tree is gone. Returns the streams that still feed the spec's handlers, until they close. */
  releaseOutputs(): Readable[];
}

type Stdio = ('pipe' | 'ignore' | number)[];

const UNUSED_DESCRIPTORS = Array<'ignore'>(MARK_DESCRIPTOR - 3).fill('ignore');

/**
 * A deleted file that holds the input and is named after the mark. As standard input it can be opened again as
 * `/dev/stdin`, and needs no reader. As a spare descriptor it marks a descendant that has cleared its environment.
 */
function openMarkedInput(folder: string, mark: string, input: string | Uint8Array): number {
  const path = join(folder, `${MARK_VARIABLE}=${mark}`);
  const descriptor = openSync(path, 'wx+', 0o600);
  try {
    unlinkSync(path);
    const bytes = Buffer.from(input);
    for (let at = 0; at < bytes.length; ) at += writeSync(descriptor, bytes, at, bytes.length - at, at);
    return descriptor;
  } catch (error) {
    closeSync(descriptor);
    throw error;
  }
}

/** Node cannot close a descriptor for a child, but it can put another in its place. */
function coverInherited(stdio: Stdio, harmless: number): void {
  for (const descriptor of inheritedDescriptors()) {
    while (stdio.length <= descriptor) stdio.push('ignore');
    if (stdio[descriptor] === 'ignore') stdio[descriptor] = harmless;
  }
}

/** Starts the first process of a tree, as the leader of a new session. */
export function launch(spec: ProcessSpec, mark: string, folder: string, pipes: PipePool): Launched {
  const [program = '', ...args] = argvOf(spec.command);
  if (!existsSync(folder)) mkdirSync(folder, { recursive: true, mode: 0o700 });
  const input = openMarkedInput(folder, mark, spec.input ?? '');
  const [out, err] = [spec.onStdout, spec.onStderr].map((onData) => pipes.take(onData, spec.isSandbox));
  const stdin = spec.keepsInputOpen ? 'pipe' : input;
  const stdio: Stdio = [stdin, out?.writeEnd ?? 'pipe', err?.writeEnd ?? 'pipe', ...UNUSED_DESCRIPTORS, input];
  if (spec.isSandbox) coverInherited(stdio, input);
  const releasePipes = (): Readable[] =>
    [out, err].flatMap((pipe) => (!pipe || pipes.giveBack(pipe) ? [] : pipe.reader));
  try {
    const env = { ...spec.env, [MARK_VARIABLE]: mark };
    const child = spawn(program, args, { cwd: spec.cwd, env, detached: true, stdio });
    child.stdin?.on('error', () => {});
    child.stdout?.on('data', (chunk) => spec.onStdout?.(chunk));
    child.stderr?.on('data', (chunk) => spec.onStderr?.(chunk));
    const sockets = [child.stdout, child.stderr].filter((each) => !!each);
    for (const socket of sockets) socket.on('error', () => socket.destroy());
    return { child, releaseOutputs: () => [...releasePipes(), ...sockets].filter(({ destroyed }) => !destroyed) };
  } catch (error) {
    releasePipes();
    throw error;
  } finally {
    closeSync(input);
  }
}
