import type { ComponentChildren, VNode } from 'preact';
import type { Attempt, CheckResult, Task, TaskResult } from '../../../shared/client/index.js';
import { baselineText, roundsOf, VERDICT_TEXT, verdictOf } from '../../../shared/client/result-text.js';
import type { CheckVerdict } from '../../../shared/src/result.js';
import { Fold } from '../controls/fold.js';
import { duration, plural, words } from '../controls/format.js';
import { Empty, Panel } from '../controls/layout.js';
import { type State, Status, Tag, toneOf } from '../controls/status.js';
import { Output } from '../controls/text.js';

const STATES: Record<CheckVerdict, State> = {
  passed: 'passed',
  failed: 'failed',
  cannot_run: 'critical',
  cut_off: 'warning',
  not_run: 'cancelled',
};

interface CheckProps {
  check: CheckResult;
  /** The same check in the baseline. */
  before?: CheckResult;
  startsOpen: boolean;
}

function Check({ check, before, startsOpen }: CheckProps): VNode {
  const { command, guard, exit_code, duration_ms, output } = check;
  const verdict = verdictOf(check);
  const hasRun = verdict !== 'not_run';
  const figures = [
    !guard && exit_code !== null && `exit ${exit_code}`,
    hasRun && duration_ms !== undefined && duration(duration_ms),
  ];
  const summary = (
    <>
      <Status state={STATES[verdict]} label={words(VERDICT_TEXT[verdict])} />
      <code class="check-command">{command}</code>
      {guard && <Tag>guard</Tag>}
      {before && <Tag tone={toneOf(STATES[verdictOf(before)])}>{VERDICT_TEXT[verdictOf(before)]} before</Tag>}
      <span class="muted">{figures.filter(Boolean).join(' · ')}</span>
    </>
  );
  const silence = hasRun ? 'It printed nothing.' : 'The attempt stopped before this check.';
  return (
    <Fold class="check-row" summary={summary} startsOpen={startsOpen && !check.passed && output !== ''}>
      {output ? <Output text={output} /> : <p class="padded muted">{silence}</p>}
    </Fold>
  );
}

interface RoundProps {
  title: string;
  checks: CheckResult[];
  /** The latest round shows the output of what failed. */
  isLatest: boolean;
  baseline?: CheckResult[];
}

function RoundPanel({ title, checks, isLatest, baseline = [] }: RoundProps): VNode {
  const passed = checks.filter((check) => check.passed).length;
  const aside = (
    <span class="muted">
      {passed} of {plural(checks.length, 'check')} passed
    </span>
  );
  return (
    <Panel title={title} aside={aside}>
      {checks.map((check, index) => (
        <Check
          key={index}
          check={check}
          before={baseline.find(({ command }) => command === check.command)}
          startsOpen={isLatest}
        />
      ))}
    </Panel>
  );
}

/** The last round alone. */
export function LatestChecks({ result: { verification } }: { result: TaskResult }): VNode | null {
  if (!verification) return null;
  const { checks, baseline = [] } = verification;
  if (checks.length > 0) return <RoundPanel title="Checks" checks={checks} baseline={baseline} isLatest />;
  return baseline.length > 0 ? <RoundPanel title="Checks before the run" checks={baseline} isLatest /> : null;
}

const LISTED_LATER = 'Its checks are listed here when it ends. Until then the log shows each as it runs.';

/** A runner may have checks of its own, so what the attempt did counts before what the task asks for. */
function whyNoChecks(
  task: Task,
  { outcome, phase, phases, result, question_id }: Attempt,
): [string, ComponentChildren] {
  const { spec, agent_offline } = task;
  if (outcome === null && agent_offline) return ['Its sidecar is offline', 'The log shows how far the attempt got.'];
  if (phase === 'verify' || phase === 'baseline') return ['The checks are running', LISTED_LATER];
  if (phases.some(({ name }) => name === 'verify')) {
    return ['The checks were cut off', 'The attempt was stopped while they ran. The log shows how far they got.'];
  }
  if (spec.land && outcome !== null) {
    return ['No checks ran', 'A landing runs them once the work has merged. A pull request runs none.'];
  }
  if (!spec.land && !spec.verify?.length && !spec.must_change && !spec.protect?.length) {
    const ofRunner = 'If its runner has checks of its own, they are listed here once they have run.';
    return ['This task sets no checks', `A task gets them with verify, must_change and protect. ${ofRunner}`];
  }
  if (outcome === null) return ['This attempt is still running', LISTED_LATER];
  if (question_id) return ['No checks ran', 'The attempt ended with a question. They run once the work is done.'];
  if (!result) return ['This attempt left no result', 'If any of its checks ran, the log shows them.'];
  return ['No checks ran', 'The attempt ended before they were due. They run once the runner has succeeded.'];
}

export function ChecksTab({ task, attempt }: { task: Task; attempt: Attempt }): VNode {
  const { result } = attempt;
  const rounds = result ? roundsOf(result).filter(({ checks }) => checks.length > 0) : [];
  if (!result?.verification || rounds.length === 0) {
    const [title, explanation] = whyNoChecks(task, attempt);
    return (
      <Empty title={title}>
        <p>{explanation}</p>
      </Empty>
    );
  }
  const change = baselineText(result.verification);
  return (
    <div class="stack">
      {change && (
        <p>
          Before and after the work: <b>{change}</b>
        </p>
      )}
      {rounds.toReversed().map(({ title, checks }, index) => (
        <RoundPanel
          key={title}
          title={title}
          checks={checks}
          isLatest={index === 0}
          baseline={index === 0 && change ? result.verification?.baseline : undefined}
        />
      ))}
    </div>
  );
}
