import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { summarizeErrors } from '../../../shared/src/problem.js';
import { encodeData } from '../attempt/data-limits.js';
import { isTooHeavy } from '../runners/bounded-json.js';
import { type Judgement, judgeLeftOut } from './judgement.js';
import { surveyKeys } from './unknown-keys.js';

type Schema = Record<string, unknown>;

const MOST_UNKNOWN_KEYS = 1_000;
/** A longer answer could have millions of faults, so only its first is looked for. */
const LONGEST_FULLY_CHECKED = 256 * 1024;
const MOST_FENCES = 1_000;

function compile({ $schema: dialect, $async: _async, ...schema }: Schema, allErrors = true): ValidateFunction {
  const options = {
    allErrors,
    strict: false,
    validateFormats: false,
    ownProperties: true,
    logger: false,
  } as const;
  const named = String(dialect);
  const newest =
    named.includes('2020-12') || (dialect === undefined && JSON.stringify(schema).includes('"prefixItems"'));
  const Validator = newest ? Ajv2020 : /draft-0\d/.test(named) ? Ajv : Ajv2019;
  return new Validator(options).compile(schema);
}

/** Throws if `schema` is not a JSON Schema that can be used. */
export function checkSchema(schema: Schema): void {
  compile(schema);
}

/** Models often put words or a code fence around their JSON. */
function findJson(text: string): { data?: unknown; isTooLarge?: true } {
  const fenced = text.split(/^```\w*/m).filter((_, index) => index % 2 === 1);
  const between = (open: string, close: string): string => text.slice(text.indexOf(open), text.lastIndexOf(close) + 1);
  const lastLine = /^[[{].*$/.exec(text.slice(text.trimEnd().lastIndexOf('\n') + 1).trim())?.[0] ?? '';
  let heavy = {};
  for (const candidate of [
    text,
    ...fenced.slice(-MOST_FENCES).reverse(),
    lastLine,
    between('{', '}'),
    between('[', ']'),
  ]) {
    if (isTooHeavy(candidate)) {
      // A long log may hold such a value, and still end in a small answer.
      heavy = { isTooLarge: true };
      continue;
    }
    try {
      return { data: JSON.parse(candidate) };
    } catch {
      // The next form may fit.
    }
  }
  return heavy;
}

function describe({ instancePath, keyword, params, message = 'is not valid' }: ErrorObject): {
  path: string;
  message: string;
} {
  const steps = instancePath.split('/').slice(1);
  if (keyword === 'required') steps.push(params.missingProperty);
  const path = steps.map((step) => (/^\d+$/.test(step) ? `[${step}]` : `.${step}`)).join('');
  return { path: path.replace(/^\./, '') || 'the answer', message: keyword === 'required' ? 'is missing' : message };
}

/** Checks a runner's `data`, or else the JSON in its `output`. */
export function judgeAnswer(schema: Schema, given: unknown, output: string): Judgement {
  const { data, isTooLarge } = given === undefined || given === null ? findJson(output) : { data: given };
  if (isTooLarge) return judgeLeftOut('size');
  if (data === undefined) return { unknownKeys: [], problem: 'the answer is not JSON' };
  const encoded = encodeData(data);
  if (encoded.passed) return judgeLeftOut(encoded.passed);
  const { unknown, nulls } = surveyKeys(schema, data);
  const validate = compile(schema, encoded.json.length <= LONGEST_FULLY_CHECKED || nulls.length > 0);
  const setAside = unknown.map(({ owner, key }) => ({ owner, key, value: owner[key] }));
  for (const { owner, key } of setAside) delete owner[key];
  if (!validate(data)) {
    // A provider's strict mode answers null for an optional key that it leaves out.
    const refused = new Set(validate.errors?.map(({ instancePath }) => instancePath));
    for (const { owner, key, pointer } of nulls) if (refused.has(pointer)) delete owner[key];
  }
  const problem = validate(data) ? undefined : summarizeErrors((validate.errors ?? []).map(describe));
  for (const { owner, key, value } of setAside) {
    Object.defineProperty(owner, key, { value, enumerable: true, writable: true, configurable: true });
  }
  return { data, unknownKeys: unknown.slice(0, MOST_UNKNOWN_KEYS).map(({ path }) => path), problem };
}
