import type { LogStream } from '../../../shared/src/task.js';
import type { Attempt } from '../attempt/attempt.js';
import { textStream } from '../output/text-stream.js';
import { TextTail } from '../output/text-tail.js';
import type { CommandRequest } from './command-types.js';
import type { RunGuard } from './run-guard.js';

const KEPT_STDERR_BYTES = 8_192;

/** Takes one command's output to the log, to its guard and its reader, and keeps the end of it. */
export class CommandOutput {
  readonly kept = new TextTail();
  readonly errors = new TextTail(KEPT_STDERR_BYTES);
  private readonly streams: Record<'stdout' | 'stderr', ReturnType<typeof textStream>>;
  private fault: unknown;

  constructor(
    attempt: Pick<Attempt, 'log' | 'logbook'>,
    { kind, read, hidesStderr }: CommandRequest,
    private readonly guard: RunGuard,
    private readonly stop: () => void,
  ) {
    const { masker } = attempt.logbook;
    const reader = read?.(guard);
    const keep = (stream: LogStream, text: string, held?: string): void => {
      if (stream === 'stdout' || !hidesStderr) attempt.log(stream, text);
      if (stream === 'stdout' || kind !== 'runner') this.kept.add(text);
      if (stream === 'stdout') return;
      this.errors.add(text);
      guard.stderr(text, held);
    };
    this.streams = {
      stdout: textStream(
        masker,
        reader ? { rawLine: (line) => reader.stdout(line) } : { masked: (text) => keep('stdout', text) },
      ),
      stderr: textStream(masker, {
        masked: (text, held) => keep('stderr', text, held),
        rawLine: reader?.stderr?.bind(reader),
      }),
    };
  }

  take(stream: 'stdout' | 'stderr', chunk: Buffer): void {
    this.guard.activity();
    try {
      this.streams[stream].write(chunk);
    } catch (error) {
      // An exception in a stream's handler would end the whole sidecar.
      this.fault ??= error;
      this.stop();
    }
  }

  /** Throws what `take` held back. */
  end(): void {
    this.streams.stdout.end();
    this.streams.stderr.end();
    if (this.fault) throw this.fault;
  }
}
