// GitHub's published OpenAPI description, as a judge of requests and answers and a source of their required fields.
import { existsSync, readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { reportMissing } from '../support/tools.js';
import { GITHUB_SCHEMA } from './tools.js';

export function hasGitHubSchema() {
  if (existsSync(GITHUB_SCHEMA)) return true;
  reportMissing('GitHub\'s schema is not installed; run "npm run install:forges"');
  return false;
}

/** OpenAPI 3.0 has `nullable` where JSON Schema has a type. */
function withNulls(_key: string, value) {
  if (typeof value?.nullable !== 'boolean') return value;
  const { nullable, ...rest } = value;
  return nullable ? { anyOf: [rest, { type: 'null' }] } : rest;
}

export function loadGitHubSchema() {
  const { paths, components } = JSON.parse(readFileSync(GITHUB_SCHEMA, 'utf8'), withNulls);
  const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false, inlineRefs: false });
  ajv.addSchema({ components: { schemas: components.schemas } }, 'github');
  const resolved = (node) =>
    node.$ref
      ? node.$ref
          .split('/')
          .slice(2)
          .reduce((at, key) => at[key], components)
      : node;
  const jsonOf = (node) => node && resolved(node).content?.['application/json']?.schema;

  function faultsIn(what: string, schema, value): string[] {
    const anchored = JSON.parse(JSON.stringify(schema).replaceAll('"#/components', '"github#/components'));
    return ajv.validate(anchored, value) ? [] : [`${what}: ${ajv.errorsText()}`];
  }

  /** The least that `node` allows. */
  function least(node) {
    const { anyOf, oneOf, allOf, type, required = [], properties, enum: choices } = resolved(node);
    if (anyOf ?? oneOf) return least((anyOf ?? oneOf).at(-1));
    if (allOf) return Object.assign({}, ...allOf.map(least));
    if (choices) return choices[0];
    if (type === 'object') return Object.fromEntries(required.map((key) => [key, least(properties[key])]));
    return { string: 'x', integer: 1, number: 1, boolean: false, array: [], null: null }[type];
  }

  return {
    /** A component, with `fields` laid over its required ones. */
    make(name: string, fields: object) {
      const made = least({ $ref: `#/components/schemas/${name}` });
      for (const [key, value] of Object.entries(fields)) {
        made[key] = value && typeof value === 'object' ? { ...made[key], ...value } : value;
      }
      return made;
    },

    /** Stricter than GitHub, which passes over a field that it does not know. */
    faultsInRequest(method: string, route: string, query: URLSearchParams, body): string[] {
      const operation = paths[route]?.[method.toLowerCase()];
      if (!operation) return [`there is no ${method} ${route}`];
      const parameters = (operation.parameters ?? []).map(resolved).filter((each) => each.in === 'query');
      const properties = Object.fromEntries(parameters.map(({ name, schema }) => [name, schema]));
      const values = [...query].map(([key, text]) => [key, properties[key]?.type === 'integer' ? Number(text) : text]);
      const ofBody = jsonOf(operation.requestBody) ?? { type: 'null' };
      return [
        ...faultsIn(`the query of ${route}`, { properties, additionalProperties: false }, Object.fromEntries(values)),
        ...faultsIn(`the body of ${method} ${route}`, { ...ofBody, additionalProperties: false }, body ?? null),
      ];
    },

    /** Any request may be refused for its token or by a rate limit, which the description leaves unsaid. */
    faultsInAnswer(method: string, route: string, status: number, body): string[] {
      const general = [401, 403, 429].includes(status) ? { $ref: '#/components/schemas/basic-error' } : undefined;
      const schema = jsonOf(paths[route]?.[method.toLowerCase()]?.responses[status]) ?? general;
      const what = `${status} to ${method} ${route}`;
      return schema ? faultsIn(what, schema, body) : [`there is no ${what}`];
    },
  };
}

export type GitHubSchema = ReturnType<typeof loadGitHubSchema>;
