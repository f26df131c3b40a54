import { Document, isSeq, visit } from 'yaml';
import { isPlainStep } from '../../../shared/src/setup-steps.js';
import { PROJECT_FILE } from '../../../shared/src/statuses.js';
import type { TaskInput } from '../../../shared/src/task-spec.js';
import type { Survey } from './survey.js';

const ON_SETUP = 'Run once in a fresh checkout, before the agent. Each entry has an sh of its own.';
const ON_CACHE =
  'While the files in "key" stay the same, a step with a cache is skipped, and its "paths" are restored.';

/** Values go through the YAML writer and comments are fixed, so no name from the repository is read as YAML. */
function field(comment: string, fields: object): string {
  const document = new Document(fields, { aliasDuplicateObjects: false });
  visit(document, {
    Seq(_key, list, ancestors): void {
      // The lists of a step's cache each fit a line.
      list.flow = ancestors.some(isSeq);
    },
  });
  return `# ${comment}\n${document.toString({ lineWidth: 0, blockQuote: false, flowCollectionPadding: false })}`;
}

export function projectText(runner: TaskInput['runner'], { setup, verify, env, protect, submodules }: Survey): string {
  return [
    field("Defaults for the prompts and task files of this repository. Flags and a task's own fields go first.", {
      runner,
    }),
    setup.length > 0
      ? field(setup.every(isPlainStep) ? ON_SETUP : `${ON_SETUP}\n# ${ON_CACHE}`, { setup })
      : '# Commands that prepare a fresh checkout, before the agent starts.\n# setup:\n#   - ./install-dependencies.sh\n',
    verify.length > 0
      ? field('Run after the agent. If one fails, the agent gets its output and tries again.', { verify })
      : '# No checks were found. Name the commands that exit with 0 when the work is good.\n# verify:\n#   - ./run-tests.sh\n',
    field('CI keeps test runners from watching files and from asking questions.', { env }),
    field('The agent may not change these. Add paths or globs, such as migrations or "*.snap".', {
      protect: [PROJECT_FILE, ...protect],
    }),
    field('What only setup and the checks wrote stays out of the patch.', {
      workspace: { setup_changes: 'drop', ...(submodules && { submodules }) },
    }),
  ].join('\n');
}
