import { VERDICT_TEXT } from '../../../shared/client/result-text.js';
import { formatRoughly } from '../../../shared/src/duration.js';
import type { CheckResult, Verification } from '../../../shared/src/result.js';
import type { Attempt } from '../attempt/attempt.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { lastBytes } from '../output/text-tail.js';
import { type Checked, shortName } from './commands.js';
import { some } from './work-warnings.js';

/** Of each check in `rounds`. The last round is in `checks` too, with more. */
const ROUND_OUTPUT_BYTES = 2_000;

/** A guard, or a command. */
export interface Check extends Pick<CheckResult, 'command' | 'guard'> {
  run(iteration: number): Promise<Checked>;
}

export interface Checks {
  guards: Check[];
  commands: Check[];
  /** Runs the commands, and notes what they write. */
  aroundCommands(step: () => Promise<void>): Promise<void>;
}

const nameOf = ({ command, guard }: CheckResult): string => guard ?? `"${shortName(command)}"`;

function outcomeOf({ verdict, exit_code, duration_ms = 0 }: Checked): string {
  const code = exit_code ? ` with exit code ${exit_code}` : '';
  const time = verdict === 'not_run' ? '' : ` after ${formatRoughly(duration_ms)}`;
  return `${VERDICT_TEXT[verdict]}${code}${time}`;
}

const withoutCause = ({ cause: _cause, ...check }: Checked): CheckResult => check;
const shortened = (check: Checked): CheckResult => ({
  ...withoutCause(check),
  output: lastBytes(check.output, ROUND_OUTPUT_BYTES),
});

/** Runs an attempt's checks, and keeps the verdict of each in every round. */
export class Verifier {
  /** The commands, before the task's first run. It may come from an earlier attempt. */
  baseline?: CheckResult[];
  private readonly rounds: { iteration: number; checks: Checked[] }[] = [];

  constructor(
    private readonly attempt: Pick<Attempt, 'logbook' | 'signal'>,
    private readonly checks: Checks,
  ) {}

  get hasCommands(): boolean {
    return this.checks.commands.length > 0;
  }

  /** Throws `baseline_failed` if one fails and `mustPass`. */
  async runBaseline(mustPass: boolean): Promise<void> {
    this.attempt.logbook.say('Running the checks before the runner.');
    const results: Checked[] = [];
    try {
      await this.run([], 0, results);
    } finally {
      this.baseline = results.map(withoutCause);
    }
    const red = results.filter(({ passed }) => !passed);
    if (!mustPass || red.length === 0) return;
    const each = red.map((check) => `${nameOf(check)} ${outcomeOf(check)}${check.cause ? `: ${check.cause}` : ''}`);
    const output = lastBytes(red[0]?.output ?? '', ROUND_OUTPUT_BYTES);
    const message = `The runner was not started, since the checks must pass first. ${some(each)}.\n${output}`;
    throw new AttemptFailure('baseline_failed', message.trim());
  }

  /** Resolves to those that did not pass. */
  async runRound(iteration: number): Promise<Checked[]> {
    const results: Checked[] = [];
    this.rounds.push({ iteration, checks: results });
    await this.run(this.checks.guards, iteration, results);
    for (const check of results.filter(({ passed, cause }) => passed && cause)) {
      this.attempt.logbook.warn('check_cannot_run', `The check ${nameOf(check)} passed, but ${check.cause}.`);
    }
    return results.filter(({ passed }) => !passed);
  }

  /** Whether the same command ran before the runner too, and failed. One that could not run says nothing of the code. */
  failedBefore({ command }: CheckResult): boolean {
    return this.baseline?.some((each) => each.command === command && each.verdict === 'failed') ?? false;
  }

  /** Names checks that failed, for a message. */
  describe(failed: readonly Checked[]): string {
    const notes = (check: Checked): string =>
      [check.cause, this.failedBefore(check) && 'it failed before the runner too'].filter(Boolean).join('; ');
    return failed.map((check) => `${nameOf(check)}${notes(check) && ` (${notes(check)})`}`).join(', ');
  }

  /** Nothing until some check has begun. */
  result(): Verification | undefined {
    const { baseline, rounds } = this;
    const last = rounds.at(-1)?.checks;
    if (!last && !baseline) return undefined;
    return {
      passed: last?.every(({ passed }) => passed) ?? false,
      checks: last?.map(withoutCause) ?? [],
      baseline,
      rounds: rounds.map(({ iteration, checks }) => ({ iteration, checks: checks.map(shortened) })),
    };
  }

  /** All of them run, also after one has failed. However it ends, `results` gets a verdict for each. */
  private async run(guards: readonly Check[], iteration: number, results: Checked[]): Promise<void> {
    const { logbook, signal } = this.attempt;
    const { commands, aroundCommands } = this.checks;
    const keep = (result: Checked): void => {
      results.push(result);
      logbook.say(`The check ${nameOf(result)} ${outcomeOf(result)}.`);
    };
    const runEach = async (checks: readonly Check[]): Promise<void> => {
      for (const check of checks) {
        signal.throwIfAborted();
        keep(await check.run(iteration));
      }
    };
    try {
      await runEach(guards);
      if (commands.length > 0) await aroundCommands(() => runEach(commands));
      signal.throwIfAborted();
    } finally {
      for (const { command, guard } of [...guards, ...commands].slice(results.length)) {
        keep({ command, guard, passed: false, verdict: 'not_run', exit_code: null, output: '' });
      }
    }
    logbook.say(`${results.filter(({ passed }) => passed).length} of ${results.length} checks passed.`);
  }
}
