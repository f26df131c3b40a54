import { isObject, type JsonObject } from '../../../shared/src/json-object.js';

/** A key of an object in an answer. `pointer` is as ajv writes it, `path` as a person would. */
interface Place {
  owner: JsonObject;
  key: string;
  pointer: string;
  path: string;
}

export interface Survey {
  unknown: Place[];
  /** Optional keys whose value is null. */
  nulls: Place[];
}

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const own = (map: unknown, key: string): unknown[] => (isObject(map) && Object.hasOwn(map, key) ? [map[key]] : []);

function followRef(root: JsonObject, ref: string): unknown {
  const steps = decodeURIComponent(ref).split('/').slice(1);
  return steps.reduce<unknown>(
    (node, step) => (node as JsonObject | undefined)?.[step.replaceAll('~1', '/').replaceAll('~0', '~')],
    root,
  );
}

/** All schemas that may describe one value: the given ones, what they refer to, and their branches. */
function withBranches(root: JsonObject, schemas: unknown[]): JsonObject[] {
  const found = new Set(schemas.filter(isObject));
  for (const schema of found) {
    const target = typeof schema.$ref === 'string' && /^#(?:\/|$)/.test(schema.$ref) && followRef(root, schema.$ref);
    const branches = [schema.allOf, schema.anyOf, schema.oneOf].flatMap(listOf);
    for (const next of [target, schema.then, schema.else, ...branches]) if (isObject(next)) found.add(next);
  }
  return [...found];
}

function schemasOfKey(schema: JsonObject, key: string): unknown[] {
  const patterns = Object.entries(isObject(schema.patternProperties) ? schema.patternProperties : {});
  const named = [
    ...own(schema.properties, key),
    ...patterns.filter(([pattern]) => new RegExp(pattern, 'u').test(key)).map(([, each]) => each),
  ];
  if (named.length > 0) return named;
  if (listOf(schema.required).includes(key)) return [true];
  return [schema.additionalProperties, schema.unevaluatedProperties].filter(Boolean);
}

function schemasOfItem({ prefixItems, items, additionalItems }: JsonObject, index: number): unknown {
  return Array.isArray(items) ? (items[index] ?? additionalItems) : (listOf(prefixItems)[index] ?? items);
}

/** Finds the keys of `answer` that `root` does not name. An object whose schema lists no keys may have any. */
export function surveyKeys(root: JsonObject, answer: unknown): Survey {
  const survey: Survey = { unknown: [], nulls: [] };
  const visit = (value: unknown, given: unknown[], pointer: string, path: string): void => {
    const schemas = withBranches(root, given);
    if (Array.isArray(value)) {
      for (const [index, item] of value.entries()) {
        const ofItem = schemas.map((schema) => schemasOfItem(schema, index));
        visit(item, ofItem, `${pointer}/${index}`, `${path}[${index}]`);
      }
    }
    if (!isObject(value)) return;
    const listsKeys = schemas.some((schema) => schema.properties || schema.additionalProperties === false);
    for (const [key, child] of Object.entries(value)) {
      const step = key.replaceAll('~', '~0').replaceAll('/', '~1');
      const place = { owner: value, key, pointer: `${pointer}/${step}`, path: path ? `${path}.${key}` : key };
      const ofKey = schemas.flatMap((schema) => schemasOfKey(schema, key));
      if (ofKey.length === 0 && listsKeys) survey.unknown.push(place);
      else if (child !== null) visit(child, ofKey, place.pointer, place.path);
      else if (!schemas.some((schema) => listOf(schema.required).includes(key))) survey.nulls.push(place);
    }
  };
  visit(answer, [root], '', '');
  return survey;
}
