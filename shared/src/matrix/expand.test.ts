// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the placeholders of a task
import { describe, expect, it } from 'vitest';
import { batchInputSchema } from '../batch.js';
import { planBatch } from '../batch-plan.js';
import { needsCommands } from '../task-fields.js';
import { withDefaults } from '../task-rules.js';
import { taskInputSchema } from '../task-spec.js';
import { checkOrRefuse } from '../validation.js';
import { expandBatch } from './expand.js';

function expand(tasks: object[], defaults?: object) {
  const { batch } = expandBatch(checkOrRefuse(batchInputSchema, { tasks, defaults }));
  planBatch(batch);
  return batch.tasks.map((task) => withDefaults(batch.defaults, task));
}

const numbers = (count: number) => [...Array(count).keys()];
const REPOS = ['shop', 'api', 'web', 'docs'].map((name) => `https://example.com/${name}.git`);
const FIX = { name: 'fix', prompt: 'Mend it', matrix: { runner: ['claude', 'codex'], repo: REPOS.slice(0, 2) } };

describe('cells', () => {
  it('are twelve for three runners and four repositories', () => {
    const cells = expand([{ prompt: 'Mend it', matrix: { runner: ['claude', 'codex', 'gemini'], repo: REPOS } }]);
    expect(new Set(cells.map(({ runner, workspace }) => `${runner} ${workspace?.repo}`)).size).toBe(12);
    expect(cells[5]).toEqual({
      name: 'Mend it (codex, api)',
      prompt: 'Mend it',
      runner: 'codex',
      workspace: { repo: REPOS[1] },
      labels: { matrix: 'task 1', 'matrix.runner': 'codex', 'matrix.repo': REPOS[1] },
    });
  });

  it('fill any field, those of the defaults too, and hold each to its own rules', () => {
    const task = {
      name: 'n${{matrix.n}}',
      runner: 'r${{ matrix.n }}',
      priority: '${{ matrix.n }}',
      timeout: '${{ matrix.n }}m',
      input: { deep: ['${{ matrix.n }}'] },
      workspace: { branch: 'try/${{ matrix.n }}' },
      matrix: { n: [7], repo: ['shop'] },
    };
    const defaults = {
      env: { N: '${{ matrix.n }}' },
      workspace: { repo: 'https://x.example/${{ matrix.repo }}', ref: 'main' },
    };
    expect(expand([task], defaults)[0]).toMatchObject({
      name: 'n7 (shop)',
      runner: 'r7',
      priority: 7,
      timeout: '7m',
      input: { deep: ['7'] },
      env: { N: '7' },
      workspace: { repo: 'https://x.example/shop', ref: 'main', branch: 'try/7' },
    });
  });

  it('come from a matrix in the defaults, unless the task has its own', () => {
    const tasks = [{ prompt: 'a' }, { prompt: 'b', matrix: {} }, { prompt: 'c', matrix: { model: ['m'] } }];
    const cells = expand(tasks, { matrix: { runner: ['x', 'y'] } });
    expect(cells.map(({ name, prompt }) => name ?? prompt)).toEqual(['a (x)', 'a (y)', 'b', 'c (m)']);
  });

  it('leave other text as it is, and fill a value only once', () => {
    const prompt = '${{ matrix.a }} ${{ matrix.b }} ${{ secrets.X }} $${{ matrix.os }}';
    const [cell, plain] = expand([{ prompt, matrix: { a: ['${{ matrix.b }} $& "\\\n'], b: ['2'] } }, { prompt }]);
    expect(cell.prompt).toBe('${{ matrix.b }} $& "\\\n 2 ${{ secrets.X }} ${{ matrix.os }}');
    expect(plain).toEqual({ prompt });
  });

  it('get names of their own, and labels with no login', () => {
    const repo = ['https://me:secret@a.example/app', 'https://b.example/app'];
    const cells = expand([
      { prompt: 'x', matrix: { repo } },
      { prompt: 'x', matrix: { repo } },
    ]);
    expect(new Set(cells.map(({ name }) => name)).size).toBe(4);
    expect(JSON.stringify(cells.map(({ name, labels }) => [name, labels]))).not.toContain('secret');
  });

  it('need trust for a local repository, and for nothing else', () => {
    expect(expand([{ prompt: 'x', matrix: { repo: ['/srv/app', REPOS[0]] } }]).map(needsCommands)).toEqual([
      true,
      false,
    ]);
  });
});

describe('links', () => {
  it('depend on all cells, from the defaults too', () => {
    const tasks = expand([{ ...FIX, depends_on: [] }, { command: 'report' }], { depends_on: ['fix'] });
    expect(tasks[4].depends_on).toEqual([
      'fix (claude, shop)',
      'fix (claude, api)',
      'fix (codex, shop)',
      'fix (codex, api)',
    ]);
  });

  it('take work from the cells with the same values', () => {
    const merge = { prompt: 'Merge', starts_from: ['fix'], matrix: { repo: [REPOS[1]] } };
    const again = { prompt: 'Again', follow_up_of: 'fix', matrix: FIX.matrix };
    const tasks = expand([FIX, merge, again]);
    expect(tasks[4].starts_from).toEqual(['fix (claude, api)', 'fix (codex, api)']);
    expect(tasks.slice(5).map(({ follow_up_of }) => follow_up_of)).toEqual(tasks.slice(0, 4).map(({ name }) => name));
  });

  it('may name one cell', () => {
    const matrix = { n: [1, 2] };
    const tasks = expand([
      { name: 'build-${{ matrix.n }}', command: 'make', matrix },
      { command: 'test', depends_on: ['build-${{ matrix.n }}'], matrix },
    ]);
    expect(tasks.map(({ depends_on }) => depends_on)).toEqual([undefined, undefined, ['build-1'], ['build-2']]);
  });
});

const wide = Object.fromEntries(numbers(16).map((key) => [`k${key}`, numbers(1_000)]));
const hundreds = (name: string) => ({ name, prompt: '${{ matrix.n }}', matrix: { n: numbers(400) } });

it.each([
  [
    [{ prompt: 'x', matrix: wide }],
    /tasks\[0\].matrix: brings the batch to more than a billion tasks, .* limit of 10000/,
  ],
  [
    [{ command: 'x' }, { prompt: '${{ matrix.n }}', matrix: { n: numbers(10_000) } }],
    /tasks\[1\].matrix: .* 10001 tasks/,
  ],
  [[{ prompt: `${'x'.repeat(1e6)}\${{ matrix.n }}`, matrix: { n: numbers(40) } }], /placeholders .* limit of 32 MiB/],
  [[{ prompt: '${{ matrix.a }}'.repeat(1e4), matrix: { a: ['x'.repeat(1e6)] } }], /placeholders .* limit of 32 MiB/],
  [[{ ...hundreds('${{ matrix.n }}'), prompt: 'x'.repeat(1e6) }], /limit of 256 MiB/],
  [[hundreds('a'), { ...hundreds('b'), depends_on: ['a'] }], /limit of 100000 dependencies/],
  [[{ prompt: 'x', matrix: { runners: ['a'] } }], /matrix.runners: is never used.*did you mean "runner"/],
  [[{ prompt: '${{ matrix.nod }}', matrix: { node: [1] } }], /prompt: .* names no key .*its keys are node/],
  [[{ prompt: 'x', matrix: { runner: [] } }], /matrix.runner: must not be empty/],
  [[{ prompt: 'x', matrix: { runner: ['a', 'a'] } }], /lists "a" twice/],
  [[{ prompt: 'x', matrix: { include: [{ a: 1 }] } }], /no "include"/],
  [[{ prompt: 'x', matrix: { 'a b': [1] } }], /"a b" cannot be a key/],
  [[{ prompt: 'x', matrix: { repo: ['--upload-pack=x'] } }], /workspace.repo: must not begin with "-", in the cell/],
  [[{ command: 'echo ${{ matrix.a }}', matrix: { a: ['\0'] } }], /command: must not hold a NUL/],
  [[{ prompt: 'x', matrix: { ref: ['main'] } }], /tasks\[0\].workspace.repo: is required/],
  [[{ ...FIX, workspace: { branch: 'fix' } }], /workspace.branch: would be pushed to by several cells/],
  [[FIX, { prompt: 'x', follow_up_of: 'fix' }], /tasks\[1\].follow_up_of: takes one task.*"fix \(claude, shop\)"/],
  [[FIX, { prompt: 'x', starts_from: ['fix'], matrix: { runner: ['z'] } }], /no cell of the matrix "fix"/],
  [[FIX, FIX, { prompt: 'x', depends_on: ['fix'] }], /several tasks are named "fix"/],
  [[{ ...FIX, depends_on: ['fix'] }], /forms a cycle/],
  [[{ prompt: 'x', runner: '${{ matrix.a }}' }], /tasks\[0\].runner: must be 1 to 128/],
  [[{ prompt: 'x', timeout: 30 }], /timeout: 30 has no unit/],
  [[{ prompt: 'x', workspace: { ref: 'main' } }], /tasks\[0\].workspace.repo: is required/],
])('refuses by name (case %#)', (tasks, message) => expect(() => expand(tasks)).toThrow(message));

it('tells a single task with a matrix where it belongs', () => {
  expect(() => checkOrRefuse(taskInputSchema, FIX)).toThrow('put the task in a batch');
});

it('lays a workspace with no repository over the default one, and leaves one with a repository alone', () => {
  const tasks = [
    { prompt: 'a', workspace: { ref: '4.0' } },
    { prompt: 'b', workspace: { repo: REPOS[1] } },
  ];
  expect(expand(tasks, { workspace: { repo: REPOS[0], push: true } }).map(({ workspace }) => workspace)).toEqual([
    { repo: REPOS[0], push: true, ref: '4.0' },
    { repo: REPOS[1] },
  ]);
});
