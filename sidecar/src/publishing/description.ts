// Muster's part of a pull request's description. A task's text stands in code blocks, so that it is not Markdown, and is
// inert as well, since a squash copies the description into a commit.
import type { Story } from '../../../shared/src/landing.js';
import type { CheckResult, TaskResult, Warning } from '../../../shared/src/result.js';
import type { Masker } from '../output/masker.js';
import { toldSteps } from './commit-message.js';
import { inert, shortened, visible, wrapped } from './inert-text.js';

/** Together they stay well under GitHub's 65,536 characters, which leaves room for a person's text. */
const LENGTHS = { ask: 1_000, answer: 3_000, command: 200, output: 1_500, warning: 400 };
const MOST = { checks: 30, outputs: 3, warnings: 15 };
/** A code block does not wrap its lines. */
const WIDTH = 100;
const LONGEST_FENCE = 8;

export interface Outcome {
  story: Story;
  result: Partial<Pick<TaskResult, 'verification' | 'warnings'>>;
  isPartial: boolean;
}

const more = (all: readonly unknown[], shown: number): string[] =>
  all.length > shown ? [`and ${all.length - shown} more`] : [];

/** `text` is `visible`. No line of it can close the block, or pass for one of Muster's markers. */
function codeBlock(text: string): string {
  const safe = inert(text).replaceAll('<!--', '<！--');
  const lines = wrapped(safe.replace(new RegExp(`\`{${LONGEST_FENCE},}`, 'g'), '```'), WIDTH);
  const longestRun = Math.max(2, ...(lines.join('\n').match(/`+/g) ?? []).map((run) => run.length));
  const fence = '`'.repeat(longestRun + 1);
  return [`${fence}text`, ...lines, fence].join('\n');
}

class Description {
  constructor(private readonly masker: Masker) {}

  ofSteps(story: Story): string[] {
    const { told, untold } = toldSteps(story);
    const [first = [], ...later] = told.map(({ ask, answer, is_command }, index) => {
      const opening = is_command ? 'Command' : 'Request';
      return [
        ...this.section(index === 0 ? opening : 'Follow-up', this.start(ask, LENGTHS.ask)),
        ...this.section('Answer', this.start(answer, LENGTHS.answer)),
      ];
    });
    return [...first, ...(untold > 0 ? [`Steps that are not shown: ${untold}.`] : []), ...later.flat()];
  }

  ofChecks(checks: readonly CheckResult[]): string[] {
    if (checks.length === 0) return ['### Checks', 'None ran.'];
    const failed = checks.filter(({ passed }) => !passed);
    const lines = [...failed, ...checks.filter(({ passed }) => passed)].slice(0, MOST.checks).map((check) => {
      const verdict = check.verdict ?? (check.passed ? 'passed' : 'failed');
      return `${verdict.replace('_', ' ')}: ${this.line(check.command, LENGTHS.command)}`;
    });
    const outputs = failed.slice(0, MOST.outputs).flatMap(({ command, output }) => {
      const ending = visible(output, this.masker).trim().slice(-LENGTHS.output).toWellFormed();
      return ending === '' ? [] : codeBlock(`$ ${this.line(command, LENGTHS.command)}\n${ending}`);
    });
    return [...this.section('Checks', [...lines, ...more(checks, MOST.checks)].join('\n')), ...outputs];
  }

  ofWarnings(warnings: readonly Warning[]): string[] {
    const shown = warnings.slice(0, MOST.warnings);
    const lines = shown.map(({ code, message }) => this.line(`${code}: ${message}`, LENGTHS.warning));
    return this.section('Warnings', [...lines, ...more(warnings, MOST.warnings)].join('\n'));
  }

  private section(heading: string, text: string): string[] {
    return text === '' ? [] : [`### ${heading}`, codeBlock(text)];
  }

  private start(text: string, length: number): string {
    return shortened(visible(text, this.masker).trim(), length);
  }

  private line(text: string, length: number): string {
    return this.start(text, length).replace(/\s+/g, ' ');
  }
}

function costOf({ cost_usd, cost_complete }: Story): string {
  if (cost_usd === null) return 'none reported';
  const amount = `$${cost_usd.toFixed(cost_usd < 0.01 ? 4 : 2)}`;
  return cost_complete ? amount : `at least ${amount}`;
}

/** Once these are mended, the pull request is there to be read, and they are no longer true. */
const OF_PUBLISHING = ['push_failed', 'pull_request_failed'];

export function describeOutcome({ story, result, isPartial }: Outcome, masker: Masker): string {
  const description = new Description(masker);
  return [
    ...(isPartial ? ['**This is a partial pass.** The checks and warnings below say why.'] : []),
    ...description.ofSteps(story),
    ...description.ofChecks(result.verification?.checks ?? []),
    ...description.ofWarnings(result.warnings?.filter(({ code }) => !OF_PUBLISHING.includes(code)) ?? []),
    `Muster task \`${story.steps.at(-1)?.task_id}\`. Cost of its thread: ${costOf(story)}.`,
  ].join('\n\n');
}
