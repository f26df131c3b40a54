import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { parseJson } from '../../../shared/src/documents/json.js';
import { parseSource } from '../../../shared/src/node/parse-source.js';
import { decodeText } from '../../../shared/src/node/text-file.js';
import { TaskFile } from './submission.js';

function read(name, content, task = {}) {
  const text = decodeText(Buffer.from(content), name);
  return new TaskFile(parseSource(text, name), name, '/files').submission({ task, batch: {} });
}

const TASKS = [
  { name: 'café', command: 'echo "né €"', labels: { n: '1' } },
  { name: '日本', runner: 'claude', prompt: 'one\ntwo\n', max_cost_usd: 1.5, depends_on: ['café'] },
];
const CLEAN = {
  'tasks.json': JSON.stringify(TASKS, null, '\t'),
  'tasks.jsonl': TASKS.map((task) => JSON.stringify(task)).join('\n'),
  'tasks.yaml': stringify(TASKS),
};
const SAVED = {
  'as it is': (text) => text,
  'a BOM': (text) => `\uFEFF${text}`,
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  CR: (text) => text.replaceAll('\n', '\r'),
  'blank lines': (text) => `\n\n${text.replace(/\n(?=[-{\t])/g, '\n\n')}\n \n`,
  'UTF-16LE': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
  'UTF-16LE with no mark': (text) => Buffer.from(text, 'utf16le'),
  'UTF-16BE': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
  'UTF-16BE with no mark': (text) => Buffer.from(text, 'utf16le').swap16(),
};

describe.each(Object.entries(CLEAN))('%s', (name, clean) => {
  it.each(Object.entries(SAVED))('gives the same tasks with %s, by its name or by its look', (_, save) => {
    expect(read(name, save(clean))).toEqual({ batch: { tasks: TASKS } });
    expect(read('stdin', save(clean))).toEqual({ batch: { tasks: TASKS } });
  });
});

it.each([
  ['t.yaml', 'command: true', /^t.yaml:1: command: .*put true, false and numbers in quotes/],
  ['t.yaml', 'command: x\nlabels:\n  n: 1', /^t.yaml:3: labels.n: must be text, not 1; put it in quotes/],
  [
    't.yaml',
    '- command: x\n- name: b\n  command: y\n  timeout: 30',
    /^t.yaml:4: task 2 \(b\): timeout: 30 has no unit/,
  ],
  ['t.yaml', 'tasks:\n  - command: x\n    priorty: 1', /^t.yaml:3: task 1: priorty: .*did you mean "priority"/],
  ['t.yaml', 'tasks:\n  - command: x\n  - name: b', /^t.yaml:3: task 2 \(b\): a task needs/],
  ['t.yaml', 'command: a\ncommand: b', /^t.yaml:2: this key is given twice/],
  ['t.yaml', 'command: a\nlabels: {1: a, "1": b}', /^t.yaml:2: this key is given twice/],
  ['t.yaml', 'command: a\n---\ncommand: b', /^t.yaml:2: a second YAML document/],
  ['t.yaml', 'prompt: Fix issue #12', /^t.yaml:1: YAML drops the text from #/],
  ['t.yaml', 'name: a\nprompt: Fix\n  issue #12\n', /^t.yaml:3: YAML drops the text from #/],
  ['t.yaml', 'command: ! grep x y', /^t.yaml:1: YAML reads a leading !/],
  ['t.yaml', 'command: !important', /^t.yaml:1: YAML reads a leading !/],
  ['t.yaml', 'prompt: x\nprotect: [**]', /^t.yaml:2: YAML reads a leading \* as an alias/],
  ['t.yaml', 'prompt: Note: this', /^t.yaml:1: .*put text that holds ": " in quotes/],
  ['t.yaml', 'prompt: x\ninput: {version: 1.10}', /^t.yaml:2: 1.10 would become 1.1/],
  ['t.yaml', 'prompt: x\ninput: [007]', /^t.yaml:2: 007 would become 7/],
  ['t.yaml', 'prompt: x\ninput: .inf', /^t.yaml:2: the number .inf cannot be kept/],
  ['t.yaml', 'prompt: x\ninput: &a [*a]', /^t.yaml:2: input: is past the nesting limit/],
  ['t.yaml', Buffer.from('name: a\nprompt: café', 'latin1'), /^t.yaml:2: not valid UTF-8/],
  ['t.yaml', '# nothing\n', /^t.yaml holds no task/],
  ['t.yaml', 'Fix the test', /^t.yaml must hold a task/],
  ['t.yaml', '```yaml\ncommand: x\n```', /Markdown code fence/],
  ['t.json', '{"command": "a",\n"command": "b"}', /^t.json:2: the key "command" is given twice/],
  ['t.json', '{"prompt": "a",\n"input": 9007199254740993}', /^t.json:2: the number 9007199254740993 cannot be kept/],
  ['t.json', '{"prompt": "a", "input": 1e999}', /^t.json:1: the number 1e999 cannot be kept/],
  ['t.json', '[{"command": "a"},\n]', /^t.json:2: .*no comma before it/],
  ['t.json', '{"command": "a", "labels": {"__proto__": "x"}}', /^t.json:1: labels: .*__proto__/],
  ['t.json', '['.repeat(100_000), /^t.json:1: past the nesting limit/],
  ['t.jsonl', '{"command": "a"}\n\n{"command": "b", "tier": "x"}', /^t.jsonl:3: task 2: tier: must be one of/],
  ['t.jsonl', '{"command": "a"}\n{"command": "b"\n', /^t.jsonl:2: expected a comma or }, but the text ends/],
  ['t.json', '{"command": "a"\n// why\n}', /^t.json:2: expected a comma or }, but found \/ \(JSON has no comments\)/],
  ['t.json', "{'command': 'a'}", /^t.json:1: expected a key in double quotes, but found ' \(JSON needs straight/],
  ['t.json', '{"command"\u00a0: "a"}', /^t.json:1: expected a colon, but found the invisible U\+00A0/],
  ['t.json', '{"command": "a\nb"}', /^t.json:1: a text has no closing quote/],
  ['t.json', '{\n"cwd": "C:\\users"}', /^t.json:2: a text holds a raw tab or a lone backslash/],
  ['t.json', '{"prompt": "a", "input": 1.}', /^t.json:1: a number needs a digit after its point/],
  ['t.json', '{"tasks": [\n{"command": "a",\n"tier":\n"x"}]}', /^t.json:3: task 1: tier: must be one of/],
  ['t.json', Buffer.from([0xff, 0xfe, 0, 0, 0x7b, 0, 0, 0]), /^t.json is in UTF-32/],
  ['t.json', Buffer.from([0, 0, 0, 0x7b]), /^t.json is in UTF-32/],
  ['t.json', '{"input": true\u00a0}', /^t.json:1: expected a comma after true, but found the invisible U\+00A0/],
  ['t.jsonl', '\n', /^t.jsonl holds no task/],
  ['stdin', '{"prompt": "a", "input": None}', /^stdin:1: expected a value/],
  [
    't.yaml',
    '- {name: a, command: x, depends_on: [b]}\n- {name: b, command: x, depends_on: [a]}',
    /^t.yaml:1: .*"a" -> "b" -> "a"/,
  ],
])('names the place and the cause (case %#)', (name, content, message) => {
  expect(() => read(name, content)).toThrow(message);
});

it('reads comments, "no" and markers in YAML as they are meant', () => {
  const { task } = read(
    't.yaml',
    '---\nprompt: no # a comment\nmax_cost_usd: 1.50\nrun_at: 2030-01-31T09:00:00Z\n---\n',
  );
  expect(task).toEqual({ prompt: 'no', max_cost_usd: 1.5, run_at: '2030-01-31T09:00:00Z' });
});

it('lets many tasks share an anchor, and refuses an alias bomb', () => {
  const { batch } = read('t.yaml', `- &base {command: x, priority: 3}\n${'- {<<: *base, name: n}\n'.repeat(500)}`);
  expect(batch.tasks[500]).toEqual({ command: 'x', priority: 3, name: 'n' });
  const levels = Array.from({ length: 12 }, (_, n) => `  a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`);
  expect(() => read('t.yaml', `prompt: x\ninput:\n  a0: &a0 [x]\n${levels.join('\n')}`)).toThrow(/alias/);
});

it("takes relative paths from the file's folder, and lays flags over each task", () => {
  const file = 'defaults: {workspace: {repo: ../app}}\ntasks: [{command: x, cwd: ., priority: 1, labels: {a: b}}]';
  expect(read('t.yaml', file, { name: 'friday', priority: 9, labels: { c: 'd' } }).batch).toEqual({
    name: 'friday',
    defaults: { workspace: { repo: '/app' } },
    tasks: [{ command: 'x', cwd: '/files', priority: 9, labels: { a: 'b', c: 'd' } }],
  });
});

it("keeps the file's ref, push and limit under --repo and --concurrency-key", () => {
  const file = `defaults: {workspace: {repo: /old, ref: release, push: true}}
tasks: [{command: x, concurrency: {key: old, limit: 3}}]`;
  expect(read('t.yaml', file, { workspace: { repo: '/new' }, concurrency: { key: 'new' } }).batch.tasks).toEqual([
    { command: 'x', workspace: { repo: '/new', ref: 'release', push: true }, concurrency: { key: 'new', limit: 3 } },
  ]);
});

it('reads any JSON as JSON.parse does, and refuses it when cut short', () => {
  const property = fc.property(fc.jsonValue({ maxDepth: 5, stringUnit: 'binary' }), fc.nat(), (value, cut) => {
    const text = JSON.stringify([value], null, cut % 3);
    expect(JSON.stringify(parseJson(text, 'f').value)).toBe(JSON.stringify([value]));
    expect(() => parseJson(text.slice(0, 1 + (cut % (text.length - 1))), 'f')).toThrow(/^f:\d+: /);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
