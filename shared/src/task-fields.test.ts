import { expect, it } from 'vitest';
import { capabilitiesFor, inheritedFields, needsCommands } from './task-fields.js';

it.each([
  [{ command: 'true' }, true],
  [{ cwd: '/' }, true],
  [{ env: { A: '' } }, true],
  [{ setup: ['true'] }, true],
  [{ verify: [['true']] }, true],
  [{ workspace: { repo: '/srv/a' } }, true],
  [{ prompt: 'a', env: {}, setup: [], verify: [], artifacts: ['*'] }, false],
  [{ workspace: { repo: 'https://example.com/a.git' } }, false],
])('%j needs allow_commands: %s', (task, needs) => expect(needsCommands(task)).toBe(needs));

it.each([
  [{ artifacts: ['*'] }, ['artifact_guard']],
  [{ artifacts: [] }, []],
  [{ setup: ['a', ['b']] }, []],
  [{ setup: ['a', { run: 'b' }] }, ['setup_cache']],
  [{ artifacts: ['*'], workspace: { repo: 'a' } }, []],
])('%j needs the capabilities %j', (task, needed) => expect(capabilitiesFor(task)).toEqual(needed));

it('hands a follow-up what the earlier task was, and not when or why it ran', () => {
  const was = { prompt: 'a', runner: 'claude', model: 'opus', tier: 'agentic', timeout: '2h' } as const;
  const earlier = { ...was, delay: '1h', depends_on: ['x'], idempotency_key: 'k', follow_up_of: 'y' };
  expect(inheritedFields(earlier, { runner: ['claude'] })).toEqual(was);
  expect(inheritedFields(earlier, { runner: 'codex' })).toEqual({ ...was, model: undefined });
  expect(inheritedFields(earlier, { tier: 'simple' })).toEqual({ ...was, timeout: undefined });
});
