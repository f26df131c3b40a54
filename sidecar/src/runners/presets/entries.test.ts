import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { replay } from '../../../../test/e2e/fixtures/replay.js';
import { tempDir, tempFile } from '../../../../test/support/index.js';

const printed = (...events) => events.map((stdout) => ({ stdout }));
const LONG = 'A line of output.\n'.repeat(100_000);

describe('Claude Code', () => {
  const says = (content, fields = {}) => ({ type: 'assistant', message: { content }, ...fields });
  const uses = (id, name, input) => says([{ type: 'tool_use', id, name, input }]);
  const gets = (tool_use_id, content, is_error = false, tool_use_result = undefined) => ({
    type: 'user',
    message: { content: [{ type: 'tool_result', tool_use_id, content, is_error }] },
    tool_use_result,
  });

  const OUTPUTS = '.claude/projects/-repo/session/tool-results';

  it('tells its thoughts and whole outputs, and its subagents apart', async () => {
    const HOME = tempDir();
    const { entries, log, state } = await replay(
      'claude',
      printed(
        says([{ type: 'thinking', thinking: 'First a test.' }]),
        uses('1', 'Bash', { command: 'npm test' }),
        gets('1', 'Output too large.', true, { persistedOutputPath: tempFile(`${OUTPUTS}/1.txt`, LONG, HOME) }),
        says([{ type: 'text', text: 'Done.' }]),
        says([{ type: 'text', text: 'Reviewed.' }], { parent_tool_use_id: '0' }),
      ),
      { env: { HOME } },
    );
    expect(entries).toEqual([
      { kind: 'thinking', text: 'First a test.' },
      { kind: 'tool_call', call_id: '1', tool: 'Bash', text: '{"command":"npm test"}' },
      { kind: 'tool_result', call_id: '1', failed: true, text: LONG },
      { kind: 'message', text: 'Done.' },
      { kind: 'message', text: '(subagent) Reviewed.' },
    ]);
    expect([log, state.answer]).toEqual(['> Bash: npm test\n  Output too large.\n  (failed)\nDone.\n', 'Done.']);
  });

  it('reads a whole output from nowhere but its own folder for them', async () => {
    const HOME = tempDir();
    const other = tempFile('.claude/notes.txt', 'Not an output.', HOME);
    const link = join(HOME, OUTPUTS, 'link.txt');
    tempFile(`${OUTPUTS}/1.txt`, '', HOME);
    symlinkSync(other, link);
    const paths = [other, link, tempFile(`${OUTPUTS}/1.txt`, 'Of another home.', tempDir())];
    const results = paths.map((persistedOutputPath) => gets('1', 'Its beginning.', false, { persistedOutputPath }));
    const { entries } = await replay('claude', printed(...results), { env: { HOME } });
    expect(entries.map(({ text }) => text)).toEqual(Array(3).fill('Its beginning.'));
  });

  it('names the files that its edit tools wrote', async () => {
    const calls = [
      ['Write', { file_path: '/repo/a' }, false],
      ['Edit', { file_path: '/repo/failed' }, true],
      ['MultiEdit', { file_path: '/repo/b' }, false],
      ['NotebookEdit', { notebook_path: '/repo/c.ipynb' }, false],
      ['Read', { file_path: '/repo/read' }, false],
    ].flatMap(([name, input, failed]) => [uses(name, name, input), gets(name, '', failed)]);
    const { state } = await replay('claude', printed(...calls, uses('last', 'Write', { file_path: '/repo/cut-off' })));
    expect([...state.editedFiles]).toEqual(['/repo/a', '/repo/b', '/repo/c.ipynb']);
  });
});

describe('Codex', () => {
  const completed = (...items) =>
    printed(...items.map((item, id) => ({ type: 'item.completed', item: { id: `${id}`, ...item } })));

  it('tells its thoughts, and the input and output of each kind of tool', async () => {
    const result = { content: [{ type: 'text', text: 'Found.' }] };
    const { entries } = await replay(
      'codex',
      completed(
        { type: 'reasoning', text: 'First a test.' },
        { type: 'command_execution', command: 'npm test', aggregated_output: LONG, status: 'failed' },
        { type: 'mcp_tool_call', server: 'docs', tool: 'find', arguments: { word: 'x' }, result, error: null },
      ),
    );
    expect(entries).toEqual([
      { kind: 'thinking', text: 'First a test.' },
      { kind: 'tool_call', call_id: '1', tool: 'shell', text: 'npm test' },
      { kind: 'tool_result', call_id: '1', failed: true, text: LONG },
      { kind: 'tool_call', call_id: '2', tool: 'docs.find', text: '{"word":"x"}' },
      { kind: 'tool_result', call_id: '2', text: 'Found.' },
    ]);
  });

  it('names the files that it wrote, and none that it deleted or failed to write', async () => {
    const change = (status, kinds) => ({
      type: 'file_change',
      status,
      changes: Object.entries(kinds).map(([path, kind]) => ({ path, kind })),
    });
    const items = [
      change('completed', { a: 'add', b: 'update', scratch: 'add', old: 'delete' }),
      change('failed', { c: 'add', a: 'delete' }),
      change('completed', { scratch: 'delete' }),
    ];
    expect([...(await replay('codex', completed(...items))).state.editedFiles]).toEqual(['a', 'b']);
  });
});

describe('Gemini', () => {
  const [EARLIER, NOW] = ['2030-01-01T00:00:00.000Z', '2030-01-02T00:00:00.000Z'];
  const init = { type: 'init', session_id: 'abcdefgh-1234', timestamp: NOW };
  const delta = (content) => ({ type: 'message', role: 'assistant', content, delta: true });
  const writing = [
    { type: 'tool_use', tool_id: '1', tool_name: 'write_file', parameters: { file_path: 'a' } },
    { type: 'tool_result', tool_id: '1', status: 'success' },
  ];
  const answer = (id, thought, fields) => ({
    id,
    type: 'gemini',
    timestamp: NOW,
    thoughts: [{ description: thought }],
    ...fields,
  });
  const wrote = answer('b', 'Write it.', {
    toolCalls: [{ id: '1', result: [{ functionResponse: { response: { output: 'Wrote a.' } } }] }],
  });

  function withSaved(...lines) {
    const HOME = tempDir();
    tempFile(
      '.gemini/tmp/repo/chats/session-1-abcdefgh.jsonl',
      lines.map((line) => `${JSON.stringify(line)}\n`).join(''),
      HOME,
    );
    return { env: { HOME } };
  }

  it('joins the pieces of a message, also of one that a kill cuts short', async () => {
    const { entries, state } = await replay(
      'gemini',
      printed(delta('I will '), delta('write.'), ...writing, delta('Half '), delta('sa')),
    );
    expect(entries.filter(({ kind }) => kind === 'message').map(({ text }) => text)).toEqual([
      'I will write.',
      'Half sa',
    ]);
    expect([...state.editedFiles]).toEqual(['a']);
  });

  it("takes this run's thoughts and outputs from its session's file, in their places", async () => {
    const saved = withSaved(
      answer('a', 'Of an earlier run.', { timestamp: EARLIER }),
      wrote,
      answer('c', 'Say so.', { content: 'Done.' }),
    );
    const { entries } = await replay('gemini', printed(init, ...writing, delta('Done.')), saved);
    expect(entries.map(({ text }) => text)).toEqual(['Write it.', '{"file_path":"a"}', 'Wrote a.', 'Say so.', 'Done.']);
  });

  const said = answer('c', '', { content: 'Done.' });
  const cut = { line: '{"type":"tool_result","output":"A line of' };

  it.each([
    ['its saved answer', [cut, { exit: 0 }], [wrote, said], 'answered', 'Done.'],
    ['results that the model never saw for a limit', [cut, { exit: 0 }], [wrote], 'limit', ''],
    ['nothing from a possible loop', [cut, { exit: 0 }], [wrote, { type: 'user', timestamp: NOW }], undefined, ''],
    ['nothing from an earlier run', [cut, { exit: 0 }], [{ ...said, timestamp: EARLIER }], undefined, ''],
    ['nothing after a failure', [cut, { exit: 1 }], [wrote, said], undefined, ''],
    ['nothing if it was stopped during a tool', [{ exit: 0 }], [said], undefined, ''],
  ])('takes %s when it exits with no result', async (_what, end, saved, kind, text) => {
    const { state } = await replay('gemini', [...printed(init, writing[0]), ...end], withSaved(...saved));
    expect([state.ending?.kind, state.answer]).toEqual([kind, text]);
  });

  it.each([
    ['limit', 'never saw', []],
    ['answered', 'had nothing to add to', [{ id: 'c', type: 'user', timestamp: NOW }]],
  ])("ends as %s when the model %s a tool's result", async (kind, _what, after) => {
    const events = printed(init, ...writing, { type: 'result', status: 'success' });
    expect((await replay('gemini', events, withSaved(wrote, ...after))).state.ending.kind).toBe(kind);
  });
});
