import { isUtf8 } from 'node:buffer';
import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { z } from 'zod';
import { TaskFile } from '../../cli/src/task-file/submission.js';
import { parseHeavy, parsePiece, UnparsedTask } from '../../hub/src/http/json-body.js';
import { numberProblem } from '../../shared/src/documents/document.js';
import { parseJson } from '../../shared/src/documents/json.js';
import { parseSource } from '../../shared/src/node/parse-source.js';
import { loadSettings } from '../../shared/src/node/settings.js';
import { decodeText } from '../../shared/src/node/text-file.js';
import { Refusal, UserError } from '../../shared/src/problem.js';
import { anyText, damaged, fuzz, outcomeOf, soup } from './fuzz.js';

const JSON_PIECES = [...'{}[]:,"\\ \n\r\t\f\v\0/-+.e01\u00a0\u2028\ufeff', '//', '/*', '\\u', 'true', 'null', '"a"'];
const YAML_PIECES = [
  ...'\n\n\n\t[]{},"\'|>#?%!&*',
  ...['  ', ': ', '- ', 'a', 'a: ', '&a ', '*a', '<<: ', '---\n', '...\n', '!!', '!!set ', '!!binary ', '%YAML 1.1\n'],
  ...['0x1', '1e3', '.inf', '~', 'tasks: ', 'input: ', 'command: ', '__proto__: '],
];
const json = fc.json({ maxDepth: 3, stringUnit: 'binary' });

function byJsonParse(text: string) {
  return outcomeOf(() => JSON.parse(text), SyntaxError);
}

describe('the JSON reader', () => {
  it('agrees with JSON.parse on damaged text, or names a reason and a line', () =>
    fuzz(1_000, [fc.oneof(damaged(json, JSON_PIECES), soup(JSON_PIECES, 8))], (text) => {
      const [ours, theirs] = [outcomeOf(() => parseJson(text, 'f').value, UserError), byJsonParse(text)];
      if (ours.error) {
        expect(ours.error.message).toMatch(theirs.error ? /^f:\d+: \S/ : /given twice|cannot be kept exactly/);
      } else if (!theirs.error) expect(ours.value).toEqual(theirs.value);
      else expect(ours.value === undefined ? text.trim() === '' : ours.value.length > 1).toBe(true);
    }));

  it('reads JSON Lines, and knows the line of each', () =>
    fuzz(100, [fc.array(json, { minLength: 2 })], (lines) => {
      const { value, lineOf } = parseJson(lines.join('\n'), 'f');
      expect(value).toEqual(lines.map((line) => JSON.parse(line)));
      expect(lines.map((_, index) => lineOf([index, 'absent', 0]))).toEqual(lines.map((_, index) => index + 1));
    }));

  it('takes a whole number only if it would be written back the same', () =>
    fuzz(300, [fc.bigInt(-(10n ** 20n), 10n ** 20n), fc.nat(20)], (large, digitsDropped) => {
      const source = String(large / 10n ** BigInt(digitsDropped));
      expect(numberProblem(source, Number(source)) === undefined).toBe(String(Number(source)) === source);
    }));
});

describe("a request's body", () => {
  const member = fc.oneof(
    fc.tuple(
      fc.constantFrom('"tasks"', ' "tasks" ', '"t\\u0061sks"'),
      fc.array(json, { maxLength: 4 }).map((all) => ` [${all}]`),
    ),
    fc.tuple(fc.constantFrom('"tasks"', '"name"', '"\\"tasks"'), json),
  );
  const body = fc.array(member, { maxLength: 3 }).map((members) => `{${members.map((each) => each.join(':'))}}`);

  async function parseInPieces(bytes: Buffer) {
    const value = await parseHeavy(bytes, { weight: 0, keys: 0 }, 1_000);
    if (value?.tasks?.[0] instanceof UnparsedTask) value.tasks = value.tasks.map((task) => parsePiece(task.bytes));
    return value;
  }

  it('that is read task by task is what JSON.parse makes of it whole, or is refused', () =>
    fuzz(2_000, [fc.oneof(body, damaged(body, JSON_PIECES))], async (given) => {
      const bytes = Buffer.from(given);
      const theirs = byJsonParse(new TextDecoder().decode(bytes));
      const ours = await parseInPieces(bytes).then(
        (value) => ({ value }),
        (error) => ({ error }),
      );
      expect([ours.value, ours.error instanceof Refusal]).toEqual([theirs.value, Boolean(theirs.error)]);
    }));
});

describe('a text file', () => {
  const ENCODINGS = [
    (text: string) => Buffer.from(text),
    (text: string) => Buffer.from(text, 'utf16le'),
    (text: string) => Buffer.from(text, 'utf16le').swap16(),
  ];

  it('reads the same in each encoding, with a mark or without', () =>
    fuzz(300, [anyText, fc.constantFrom(...ENCODINGS), fc.constantFrom('', '\ufeff')], (rest, encode, mark) => {
      const text = `a${rest.replaceAll('\0', '')}`;
      expect(decodeText(encode(mark + text), 'f')).toBe(text);
    }));

  it('is never read with a guess at a broken character', () =>
    fuzz(500, [fc.array(fc.constantFrom(0, 10, 65, 0x80, 0xbb, 0xbf, 0xc3, 0xd8, 0xdc, 0xef, 0xfe, 0xff))], (codes) => {
      const bytes = Buffer.from(codes);
      const { value, error } = outcomeOf(() => decodeText(bytes, 'f'), UserError);
      if (isUtf8(bytes) && !bytes.includes(0)) expect(error).toBeUndefined();
      expect(value?.isWellFormed() ?? true).toBe(true);
      expect(value ?? '').not.toContain('\ufffd');
    }));
});

describe('a task file', () => {
  const submissionIn = (text: string, name: string) =>
    new TaskFile(parseSource(text, name), name, '/files').submission({ task: {}, batch: {} });
  const BATCH = {
    defaults: { workspace: { repo: './here' }, timeout: '1h' },
    tasks: [
      { name: 'a', command: ['echo', 'é'], labels: { n: '1' }, input: { list: [1.5, null] } },
      { name: 'b', runner: 'claude', prompt: 'one\ntwo\n', depends_on: ['a'] },
    ],
  };

  it('sees no trap in YAML that a program wrote', () =>
    fuzz(200, [fc.jsonValue({ maxDepth: 3, stringUnit: fc.constantFrom(...'ab \n#:-"\'*&!|é😀01') })], (given) => {
      const text = stringify({ given });
      expect(parseSource(text, 'f.yaml').value).toEqual(parse(text));
    }));

  it.each([
    ['f.yaml', fc.oneof(soup(YAML_PIECES, 14), damaged(fc.constant(stringify(BATCH)), YAML_PIECES))],
    ['f.json', damaged(fc.constant(JSON.stringify(BATCH, null, 1)), JSON_PIECES)],
  ])('%s is read, or refused by its name', (name, texts) =>
    fuzz(400, [texts], (text) => {
      expect(outcomeOf(() => submissionIn(text, name), UserError).error?.message ?? name).toContain(name);
    }),
  );

  it.each([
    ['lists that are nested very deeply', `input: ${'['.repeat(20_000)}${']'.repeat(20_000)}`],
    ['a list that holds itself', 'command: x\ninput: &a [*a]'],
    ['a task that holds itself', '&a {command: x, input: *a}'],
  ])('refuses %s', (_what, text) => expect(() => submissionIn(text, 'f.yaml')).toThrow(UserError));
});

describe('a setting in YAML', () => {
  const schema = z.object({ any: z.unknown().optional() });
  const load = (text: string) =>
    loadSettings(schema, { any: { kind: 'json', help: '' } }, { env: { MUSTER_ANY: text } });

  it("is read, or refused by its variable's name", () =>
    fuzz(400, [soup(YAML_PIECES, 14)], (text) => {
      expect(outcomeOf(() => load(text), UserError).error?.message ?? 'MUSTER_ANY').toContain('MUSTER_ANY');
    }));

  it('is not quoted in a warning of the process', () => {
    const warn = vi.spyOn(process, 'emitWarning');
    load('secret: {{ a-token }}');
    expect(warn).not.toHaveBeenCalled();
  });
});
