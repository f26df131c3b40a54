// A hub, a user's clone, and ways to run `muster apply` in it.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { TaskInput } from '../../shared/client/index.js';
import { runProcess, startHub, startSidecar, type TestHub, tempDir, tempFile } from '../support/index.js';
import { createRepository, openRepository, type Repository } from './fixtures/repository.js';

export let hub: TestHub;

export async function startRig() {
  hub = await startHub();
  await startSidecar(hub, { slots: 4, checkpoint_interval: '100ms' });
}

/** Twelve numbered lines, some of them replaced. */
export const lines = (edits: Record<number, string> = {}) =>
  Array.from({ length: 12 }, (_, index) => `${edits[index + 1] ?? index + 1}\n`).join('');
export const setLine = (line: number, text: string, file = 'a.txt') => `sed -i '${line}s/.*/${text}/' ${file}`;
export const FILES = { 'a.txt': lines(), 'b.txt': lines(), 'deep/c.txt': 'c\n' };
/** Changes line 2 in a commit, and leaves a new file uncommitted. */
export const FIX = `${setLine(2, 'agent')}; git commit -qam 'Fix line two'; echo new > new.txt`;
export const MODES = [
  ['as edits', []],
  ['as commits', ['--commit']],
] as const;

export function cloneOf(origin: { path: string }, ...flags: string[]) {
  const clone = openRepository(tempDir());
  clone.git('clone', ...flags, `file://${origin.path}`, '.');
  return clone;
}

export async function workOn(origin: { path: string }, command: string, fields: Partial<TaskInput> = {}) {
  const task = await hub.run({ name: 'The task', command, workspace: { repo: origin.path }, ...fields });
  expect(task.failure).toBeNull();
  return task.id;
}

/** A repository, a user's clone of it, and a task that has run `command` on it. */
export async function scene(command = FIX, files: Record<string, string> = FILES) {
  const origin = createRepository(files);
  return { origin, clone: cloneOf(origin), id: await workOn(origin, command) };
}

export const apply = ({ path }: { path: string }, ...args: string[]) => hub.cli(['apply', ...args], { cwd: path });
export const write = (clone: Repository, name: string, content: string) => tempFile(name, content, clone.path);
export const subjects = (clone: Repository) => clone.git('log', '--format=%s').split('\n');
export const status = (clone: Repository) => clone.git('status', '--short', '--branch').split('\n').slice(1);
/** All that a user could lose. */
export const stateOf = (clone: Repository) => ({
  head: clone.git('rev-parse', 'HEAD'),
  index: clone.git('ls-files', '--stage'),
  files: readdirSync(clone.path, { recursive: true, encoding: 'utf8' })
    .filter((name) => !/^\.git(\/|$)/.test(name) && statSync(join(clone.path, name)).isFile())
    .sort()
    .map((name) => [name, clone.read(name)]),
});

export async function applies(clone: { path: string }, ...args: string[]) {
  const ran = await apply(clone, ...args);
  expect(ran.code, ran.stderr).toBe(0);
  return ran;
}

export async function conflicts(clone: Repository, ...args: string[]) {
  const ran = await apply(clone, ...args);
  expect(ran).toMatchObject({ code: 1, stdout: expect.stringMatching(/^conflict /m) });
  return ran;
}

export async function refuses(clone: Repository, message: RegExp, ...args: string[]) {
  const before = stateOf(clone);
  expect(await apply(clone, ...args)).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
  expect(stateOf(clone)).toEqual(before);
}

/** Runs the commands that `apply` gave for this, as they are printed. */
export async function undo({ path }: { path: string }, { stderr }: { stderr: string }) {
  const commands = [...stderr.matchAll(/(?:to undo it all|afterwards): (.*)/g)].map(([, command]) => command);
  const ran = await runProcess(['sh', '-ec', commands.join('\n')], { cwd: path });
  expect([commands.length > 0, ran.code], ran.stderr).toEqual([true, 0]);
}
