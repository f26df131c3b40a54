import { formatBytes, LIMITS } from '../../../shared/src/limits.js';
import { summarizeErrors } from '../../../shared/src/problem.js';
import {
  type AttemptReport,
  attemptReportSchema,
  type CheckResult,
  type Verification,
} from '../../../shared/src/result.js';
import { check, fitsBytes, nestsDeeperThan } from '../../../shared/src/validation.js';
import { firstBytes, lastBytes } from '../output/text-tail.js';
import { dataWarning, LARGEST_DATA_BYTES } from './data-limits.js';
import { withWarning } from './report-warnings.js';

/** Leaves room for the message and the frame around it. */
const LARGEST_REPORT_BYTES = LIMITS.frameBytes - 64 * 1024;
const LONGEST_MESSAGE = 4_096;
const SHORT_COMMAND = 200;
const MAX_WARNINGS = 100;
const SHORT_OUTPUT_BYTES = 1_024;

const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

function isSmall({ result, failure, usage, executions, phases, question }: AttemptReport): boolean {
  if (question || failure || usage || executions || phases) return false;
  const { data, verification, warnings, output = '' } = result ?? {};
  return data === undefined && !verification && !warnings && output.length <= SHORT_OUTPUT_BYTES;
}

/** Data is measured as it is read, but masking may have made it longer since. */
function withFittingData(report: AttemptReport): AttemptReport {
  const data = report.result?.data;
  if (data === undefined) return report;
  const isDeep = nestsDeeperThan(data, LIMITS.jsonDepth);
  if (!isDeep && jsonBytes(data) <= LARGEST_DATA_BYTES) return report;
  const { code, message } = dataWarning(isDeep ? 'depth' : 'size');
  return withWarning({ ...report, result: { ...report.result, data: undefined, truncated: true } }, code, message);
}

function withFittingQuestion(report: AttemptReport): AttemptReport {
  const { question } = report;
  if (question === undefined || fitsBytes(question, LIMITS.messageBytes)) return report;
  const note = `\n… (cut at ${formatBytes(LIMITS.messageBytes)})`;
  return { ...report, question: firstBytes(question, LIMITS.messageBytes - Buffer.byteLength(note)) + note };
}

/** The checks share `bytes`. */
export function cutChecks(checks: readonly CheckResult[], bytes: number): CheckResult[] {
  const each = Math.floor(bytes / checks.length);
  const commandLength = Math.min(Math.max(each, SHORT_COMMAND), LONGEST_MESSAGE);
  return checks.map((one) => ({
    ...one,
    command: one.command.slice(0, commandLength),
    output: lastBytes(one.output, each),
  }));
}

function cutVerification({ passed, checks, baseline, rounds }: Verification, bytes: number): Verification {
  return {
    passed,
    checks: cutChecks(checks, bytes),
    baseline: baseline && cutChecks(baseline, bytes),
    rounds: rounds?.map((round) => ({ ...round, checks: cutChecks(round.checks, bytes / rounds.length) })),
  };
}

function cutTexts(report: AttemptReport, outputBytes: number): AttemptReport {
  const cut = { ...report };
  if (report.failure) cut.failure = { ...report.failure, message: report.failure.message.slice(0, LONGEST_MESSAGE) };
  if (!report.result) return cut;
  const { output, verification, warnings } = report.result;
  cut.result = { ...report.result };
  const kept = output && lastBytes(output, outputBytes);
  if (kept !== output) Object.assign(cut.result, { output: kept, truncated: true });
  if (warnings) {
    cut.result.warnings = warnings
      .slice(0, MAX_WARNINGS)
      .map(({ code, message }) => ({ code, message: message.slice(0, LONGEST_MESSAGE) }));
  }
  if (verification) cut.result.verification = cutVerification(verification, outputBytes);
  return cut;
}

/** Such a part holds a runner's own figures, which need not be sane. */
function withoutInvalidParts(report: AttemptReport): AttemptReport {
  const { errors } = check(attemptReportSchema, report);
  if (!errors) return report;
  const faulty = new Set(errors.map(({ path }) => path.split(/[.[]/)[0]));
  const rest = Object.fromEntries(Object.entries(report).filter(([key]) => !faulty.has(key))) as AttemptReport;
  if (report.failure) rest.failure ??= { code: report.failure.code, message: report.failure.message };
  return withWarning(rest, 'invalid_result', `A part of the result was left out: ${summarizeErrors(errors)}`);
}

/**
 * Makes a report one that the hub will take. One that it refused would be sent again after each reconnect, for ever.
 * Sizes are measured as JSON, in which a control character takes six bytes.
 */
export function fitReport(report: AttemptReport): AttemptReport {
  if (isSmall(report)) return report;
  let outputBytes = LIMITS.outputBytes;
  let fitted = cutTexts(withFittingData(withoutInvalidParts(withFittingQuestion(report))), outputBytes);
  while (jsonBytes(fitted) > LARGEST_REPORT_BYTES) {
    if (outputBytes <= SHORT_OUTPUT_BYTES) {
      const { outcome, failure, usage, question, paused, heard, result } = fitted;
      return { outcome, failure, usage, question, paused, heard, result: { output: result?.output, truncated: true } };
    }
    outputBytes /= 2;
    fitted = cutTexts(fitted, outputBytes);
  }
  return fitted;
}
