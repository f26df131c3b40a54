import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { summarizeErrors } from '../../../shared/src/problem.js';
import { nestsDeeperThan } from '../../../shared/src/validation.js';
import { surveyKeys } from './unknown-keys.js';

type Schema = Record<string, unknown>;

export interface Judgement {
  /** The answer with its unknown keys, if it is JSON. */
  data?: unknown;
  unknownKeys: string[];
  /** Why it breaks the schema, unknown keys apart. */
  problem?: string;
}

const MOST_UNKNOWN_KEYS = 1_000;

function compile({ $schema: dialect, $async: _async, ...schema }: Schema): ValidateFunction {
  const options = {
    allErrors: true,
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
function findJson(text: string): unknown {
  const fenced = text.split(/^```\w*/m).filter((_, index) => index % 2 === 1);
  const between = (open: string, close: string): string => text.slice(text.indexOf(open), text.lastIndexOf(close) + 1);
  const lastLine = /^[[{].*$/.exec(text.slice(text.trimEnd().lastIndexOf('\n') + 1).trim())?.[0] ?? '';
  for (const candidate of [text, ...fenced.reverse(), lastLine, between('{', '}'), between('[', ']')]) {
    try {
      return JSON.parse(candidate);
    } catch {
      // The next form may fit.
    }
  }
  return undefined;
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
  const data = given ?? findJson(output);
  if (data === undefined) return { unknownKeys: [], problem: 'the answer is not JSON' };
  if (nestsDeeperThan(data, LIMITS.jsonDepth)) return { unknownKeys: [], problem: 'the answer is nested too deeply' };
  const validate = compile(schema);
  const { unknown, nulls } = surveyKeys(schema, data);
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
