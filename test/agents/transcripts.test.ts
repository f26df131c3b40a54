import { expect, it } from 'vitest';
import { createRepository } from '../e2e/fixtures/repository.js';
import { startRealFleet } from './real-fleet.js';

const LINES = 9_000;

it.each(['claude', 'codex', 'gemini'])('keeps all that the real %s thought, said and did', async (preset) => {
  const { hub, model, runWith } = await startRealFleet(preset);
  const replies = [
    { thinking: '**Plan** Write it first.', write: { path: 'notes.log', content: 'A note.\n' } },
    { thinking: '**Next** Now count.', command: `seq ${LINES}` },
    { thinking: '**End** That was all.', text: ['All ', 'done.'] },
  ];
  const workspace = { repo: createRepository({ '.gitignore': '*.log\n' }).path };
  const task = await runWith(replies, { workspace });
  const entries = await hub.client.transcript(task.id);
  const holding = (kind, text) => ({ kind, text: expect.stringContaining(text) });

  expect(entries.filter(({ kind }) => kind !== 'note')).toMatchObject([
    holding('prompt', 'Go.'),
    holding('thinking', 'Write it first.'),
    holding('tool_call', 'notes.log'),
    { kind: 'tool_result' },
    holding('thinking', 'Now count.'),
    holding('tool_call', `seq ${LINES}`),
    holding('tool_result', Array.from({ length: LINES }, (_, index) => index + 1).join('\n')),
    holding('thinking', 'That was all.'),
    { kind: 'message', text: 'All done.' },
  ]);
  expect(task.result.warnings).toContainEqual({ code: 'ignored_files', message: expect.stringContaining('notes.log') });
  if (preset === 'claude') expect(model.requests[0].body.thinking.display).toBe('summarized');
});
