import { expect, test } from 'vitest';
import { gistOf, inputText, turnsOf, turnsWith } from './turns.js';

const call = (call_id, text) => ({ kind: 'tool_call', tool: 'Bash', call_id, text });
const result = (call_id, text) => ({ kind: 'tool_result', call_id, text });

test('each result joins its own call, whatever the order and even when an id comes again', () => {
  const turns = turnsOf([
    ...[call('a', 'one'), call('b', 'two'), result('b', '2'), result('a', '1')],
    ...[call('a', 'three'), result('a', '3'), result('gone', 'alone'), call('c', 'unanswered')],
  ]);
  expect(turns.map(({ entry, result }) => [entry.text, result?.text])).toEqual([
    ['one', '1'],
    ['two', '2'],
    ['three', '3'],
    ['alone', undefined],
    ['unanswered', undefined],
  ]);
});

test('a search reads results too, and takes its text literally', () => {
  const turns = turnsOf([call('a', 'ls'), result('a', 'A.js'), call('b', 'axjs')]);
  expect(turnsWith(turns, 'a.js').map(({ index }) => index)).toEqual([0]);
});

test("a call's input is read as fields if it is JSON, and else as it is", () => {
  const whole = call('a', JSON.stringify({ timeout: 5, command: 'cd app\nnpm test' }));
  expect([gistOf(whole), inputText(whole)]).toEqual(['cd app npm test', 'timeout: 5\ncommand:\ncd app\nnpm test']);
  const cut = call('a', '{"command": "np');
  expect([gistOf(cut), inputText(cut)]).toEqual([cut.text, cut.text]);
});
