const KIB = 1024;
const MIB = 1024 * KIB;

/** The bounds that users meet. Sizes are bytes of UTF-8. */
export const LIMITS = {
  promptBytes: MIB,
  inputBytes: MIB,
  jsonDepth: 64,
  taskRequestBytes: 4 * MIB,
  batchRequestBytes: 32 * MIB,
  batchTasks: 10_000,
  bulkTasks: 1_000,
  dependencies: 10_000,
  batchDependencies: 100_000,
  /** A batch or a bulk request, once each task has its defaults and what it inherits. */
  batchExpandedBytes: 256 * MIB,
  /** What one request may hold of the hub's memory, by the hub's estimate. */
  requestMemoryBytes: 160 * MIB,
  /** Linux refuses an argument or a variable of 128 KiB, its closing NUL included. */
  argumentBytes: 128 * KIB - 1,
  durationMs: 365 * 86_400_000,
  outputBytes: MIB,
  logBytes: 32 * MIB,
  artifactBytes: 64 * MIB,
  artifactsPerAttempt: 1_000,
  /** The new files in a workspace's result. A patch takes a third more than binary files do. */
  newFileBytes: 48 * MIB,
  /** Each checkpoint's bundle holds them again. */
  localChangesBytes: 48 * MIB,
  /** A checkpoint's bundle, and its session. */
  checkpointPartBytes: 128 * MIB,
  /** One attempt's, as JSON, and the text of one of its entries. */
  transcriptBytes: 32 * MIB,
  transcriptEntryBytes: MIB,
  /** Of `result.changes`. */
  changedPaths: 1_000,
  changedPathBytes: 64 * KIB,
  asides: 200,
  conflictsNamed: 100,
  startsFrom: 64,
  /** How far the hub follows a thread, in each direction. */
  threadSteps: 200,
  /** A question, an answer or a steer. */
  messageBytes: 16 * KIB,
  /** For one task, over all of its attempts. */
  questions: 10,
  steers: 100,
  frameBytes: 8 * MIB,
  failedLoginsPerMinute: 30,
  pageItems: 1_000,
  waitMs: 60_000,
} as const;

export function formatBytes(bytes: number): string {
  if (bytes < KIB) return `${bytes} B`;
  const [size, unit] = bytes < MIB ? [bytes / KIB, 'KiB'] : [bytes / MIB, 'MiB'];
  return `${Number(size.toFixed(1))} ${unit}`;
}
