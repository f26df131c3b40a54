import { Ajv } from 'ajv';
import { expect, it } from 'vitest';
import { strictSchema } from '../runners/presets/strict-schema.js';
import { checkSchema, judgeAnswer } from './judge-answer.js';

const SCHEMA = {
  type: 'object',
  properties: { title: { type: 'string' }, files: { type: 'array', items: { $ref: '#/$defs/file' } } },
  required: ['title'],
  additionalProperties: false,
  $defs: {
    file: {
      type: 'object',
      properties: { path: { type: 'string' }, lines: { type: 'integer' }, note: { type: ['string', 'null'] } },
      required: ['path'],
    },
  },
};
const judge = (answer: unknown, schema = SCHEMA) => judgeAnswer(schema, undefined, JSON.stringify(answer));

it('names unknown keys at any depth, keeps them, and does not hold them against the answer', () => {
  const answer = JSON.parse('{"title": "t", "__proto__": 1, "files": [{"path": "a", "size": 2}]}');
  const { data, unknownKeys, problem } = judge(answer);
  expect([unknownKeys, problem]).toEqual([['__proto__', 'files[0].size'], undefined]);
  expect(Object.keys(data).sort()).toEqual(['__proto__', 'files', 'title']);
});

it.each([
  [{ type: 'object' }],
  [{ properties: {}, additionalProperties: { type: 'number' } }],
  [{ properties: {}, patternProperties: { '^k': {} } }],
  [{ allOf: [{ properties: { other: {} } }, { properties: { key: {} } }] }],
])('takes a key for named under %j', (schema) => {
  expect(judge({ key: 1 }, schema)).toEqual({ data: { key: 1 }, unknownKeys: [] });
});

it('names the path of a missing or mistyped key', () => {
  expect(judge({ title: 1, files: [{}] }).problem).toBe('title: must be string; files[0].path: is missing');
  expect(judge({ title: null }).problem).toBe('title: must be string');
});

it('accepts what the strict form of the schema makes a model say', () => {
  const answer = { title: 't', files: [{ path: 'a', lines: null, note: null }] };
  const fitsStrictly = new Ajv({ strict: false }).compile(strictSchema(SCHEMA));
  expect([fitsStrictly(answer), fitsStrictly({ title: 't', files: [{ path: 'a' }] })]).toEqual([true, false]);
  expect(judge(answer)).toEqual({ data: { title: 't', files: [{ path: 'a', note: null }] }, unknownKeys: [] });
});

it.each(['Here {it} is:\n```json\n{"title": "t"}\n```\nDone.', 'step {1}\n{"title": "t"}\n', 'So: {"title":\n"t"}.'])(
  'finds the JSON in %j',
  (output) => expect(judgeAnswer(SCHEMA, undefined, output).data).toEqual({ title: 't' }),
);

it.each(['http://json-schema.org/draft-07/schema#', 'https://json-schema.org/draft/2020-12/schema'])(
  'reads %s',
  ($schema) => {
    expect(judge({}, { ...SCHEMA, $schema }).problem).toBe('title: is missing');
  },
);

it.each([{ type: 'text' }, { $ref: 'other.json' }, { type: 'string', pattern: '(' }])(
  'refuses the schema %j',
  (schema) => {
    expect(() => checkSchema(schema)).toThrow();
  },
);
