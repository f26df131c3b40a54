// What the stand-in model does with each of the week's prompts.
import { runThenAnswer } from './observations.js';

export const QUESTION = 'Which version comes next?';
/** The tool call in the middle of which a machine is killed. */
export const LONG_COMMAND = 'sleep 271828';

const append = (file: string, line: string) => `echo "${line}" >> ${file}`;
const addTest = (name: string, assertion: string) =>
  append(`test/${name}.js`, `require('tape')('${name}', function (t) { t.plan(1); ${assertion}; });`);

export const saidIn = ({ texts }) => texts.join('\n');

function askForTheVersion(request) {
  const version = saidIn(request).match(/Make it (\d+\.\d+\.\d+)/)?.[1];
  if (version) return runThenAnswer(`npm version --no-git-tag-version ${version}`)(request);
  if (request.afterTool) return { text: 'I will wait.' };
  return { tool: { name: 'mcp__muster_questions__ask_person', input: { question: QUESTION } } };
}

/** Only the first attempt writes the function, so the test that the second writes passes only if that edit survived. */
function addStrictInTwoHalves(request) {
  if (saidIn(request).includes('was interrupted')) {
    return runThenAnswer(addTest('strict', "t.notOk(require('../').strict([1], ['1']))"))(request);
  }
  if (request.afterTool) return { command: LONG_COMMAND };
  return {
    command: append('index.js', 'deepEqual.strict = function (a, b) { return deepEqual(a, b, { strict: true }); };'),
  };
}

const addPretty = [
  append('index.js', 'module.exports.pretty = function (obj) { return module.exports(obj, { space: 2 }); };'),
  addTest('pretty', "t.equal(require('../').pretty({ b: 1, a: 2 }), JSON.stringify({ a: 2, b: 1 }, null, 2))"),
].join(' && ');

const REPLIES = {
  'Add stringify.pretty': runThenAnswer(addPretty),
  'Document the new function': runThenAnswer(
    `grep -q exports.pretty index.js && ${append('readme.markdown', 'stringify.pretty(obj) indents by two spaces.')}`,
  ),
  'Add an example with an array': runThenAnswer(
    append('example/array.js', "console.log(require('../')([{ b: 1, a: 2 }]));"),
  ),
  'Say how to contribute': runThenAnswer(append('CONTRIBUTING.md', 'Run npm test before you send a patch.')),
  'Speed up the tests': runThenAnswer('rm test/nested.js'),
  'Raise the version': askForTheVersion,
  'Add deepEqual.strict': addStrictInTwoHalves,
  'Bring the list of tests up to date': runThenAnswer('ls test > TESTS.txt'),
};

/** By how a text begins, since Claude Code also sends the subjects of recent commits, and those of landings are prompts. */
export const promptOf = ({ texts }) =>
  Object.keys(REPLIES).find((prompt) => texts.some((text) => text.startsWith(prompt)));

export const playTheWeek = (request) =>
  REPLIES[promptOf(request)]?.(request) ?? { status: 400, message: 'The week has no such prompt.' };
