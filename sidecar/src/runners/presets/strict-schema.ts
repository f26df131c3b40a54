import { isObject } from '../../../../shared/src/json-object.js';
import type { JsonSchema } from './preset.js';

function mapValues(map: JsonSchema, change: (value: unknown, key: string) => unknown): JsonSchema {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value, key)]));
}

function tighten(node: unknown): unknown {
  if (Array.isArray(node)) return node.map(tighten);
  if (!isObject(node)) return node;
  const { $schema: _dialect, default: _default, oneOf, ...strict } = node;
  if (oneOf) strict.anyOf ??= oneOf;
  for (const key of ['items', 'anyOf']) if (key in strict) strict[key] = tighten(strict[key]);
  for (const key of ['$defs', 'definitions']) if (isObject(strict[key])) strict[key] = mapValues(strict[key], tighten);
  if (!isObject(strict.properties)) return strict;
  const required = new Set(Array.isArray(strict.required) ? strict.required : []);
  const properties = mapValues(strict.properties, (property, name) =>
    required.has(name) ? tighten(property) : { anyOf: [tighten(property), { type: 'null' }] },
  );
  return { ...strict, properties, required: Object.keys(properties), additionalProperties: false };
}

/**
 * OpenAI's strict mode wants an object at the top, every object closed, and every key required. So an optional key
 * becomes one that may be null, and the check of the answer takes such a null for an absent key.
 */
export function strictSchema(schema: JsonSchema): JsonSchema | undefined {
  return isObject(schema.properties) ? { ...(tighten(schema) as JsonSchema), type: 'object' } : undefined;
}

/** For a CLI that is not handed the schema. */
export function withForm(prompt: string, schema: JsonSchema): string {
  return `${prompt}\n\nEnd with a message that is only JSON, valid under this JSON Schema:\n${JSON.stringify(schema)}\n`;
}
