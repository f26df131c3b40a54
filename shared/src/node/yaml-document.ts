import { type Document, isMap, isNode, isPair, isScalar, isSeq, parseAllDocuments, type Scalar, visit } from 'yaml';
import { lineAt, numberProblem, type ParsedFile, type Path } from '../documents/document.js';
import { messageOf, UserError } from '../problem.js';
import { describeYamlFault } from './yaml-faults.js';

/** Enough for each task of a full batch to use several anchors, and far short of what an alias bomb needs. */
const MOST_ALIASES = 100_000;

/** Valid YAML that does not mean what its writer is likely to have meant. */
function trapIn(scalar: Scalar, isFreeForm: boolean, text: string): string | undefined {
  const { value, source = '', tag, type, range } = scalar;
  if (tag && tag !== 'tag:yaml.org,2002:str') return 'YAML reads a leading ! as a tag; put the text in quotes';
  if (type === 'PLAIN' && typeof value === 'string' && /^[ \t]+#[^\s#]/.test(text.slice(range?.[1], range?.[2]))) {
    return 'YAML drops the text from # onwards; put the value in quotes, or a space after the # of a comment';
  }
  if (typeof value !== 'number') return undefined;
  const changed = isFreeForm && String(value) !== source;
  return (
    numberProblem(source, value) ??
    (changed ? `${source} would become ${value}; write that, or put it in quotes` : undefined)
  );
}

function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const start = pair?.key ?? node;
    if (!isNode(start)) break;
    offset = start.range?.[0] ?? offset;
  }
  return offset;
}

export function parseYaml(text: string, source: string): ParsedFile {
  const fail = (message: string, offset = 0): never => {
    throw new UserError(`${source}:${lineAt(text, offset)}: ${message}`);
  };
  const documents = parseAllDocuments(text, { schema: 'core', merge: true, stringKeys: true, prettyErrors: false });
  const [fault] = documents.flatMap(({ errors, warnings }) => [...errors, ...warnings]);
  if (fault && fault.code !== 'TAG_RESOLVE_FAILED') fail(describeYamlFault(fault, text), fault.pos[0]);
  const [document, second] = documents.filter(({ contents }) => !isScalar(contents) || contents.value !== null);
  if (second) fail('a second YAML document begins here; write the tasks as one list', second.range[0]);
  if (!document) return { value: undefined, lineOf: () => 1 };

  const anchors = new Set<string | undefined>();
  visit(document, {
    Collection: (_, { anchor }) => void anchors.add(anchor),
    Alias(_, { source: name, range }): void {
      const advice = 'YAML reads a leading * as an alias, and no such anchor comes before it; put a glob in quotes';
      if (!anchors.has(name)) fail(advice, range?.[0]);
    },
    Scalar(_, scalar, ancestors): void {
      anchors.add(scalar.anchor);
      // Elsewhere the schema knows whether a number is wanted.
      const isUnder = (key: string): boolean =>
        ancestors.some((node) => isPair(node) && isScalar(node.key) && node.key.value === key);
      const inInput = isUnder('input');
      // A matrix's values are put into text, where the version 3.10 is not 3.1.
      const isInMatrix = isUnder('matrix') && !inInput && !isUnder('output_schema');
      if (typeof scalar.value === 'number' && isInMatrix) scalar.value = scalar.source;
      const trap = trapIn(scalar, inInput, text);
      if (trap) fail(trap, scalar.range?.[1]);
    },
  });
  if (fault) fail(fault.message, fault.pos[0]);
  try {
    const value = document.toJS({ maxAliasCount: MOST_ALIASES });
    return { value, lineOf: (path) => lineAt(text, offsetOf(document, path)) };
  } catch (error) {
    throw new UserError(`${source}: ${messageOf(error)}`);
  }
}
