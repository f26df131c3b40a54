import { createRequire } from 'node:module';
import { type Logger, type LoggerOptions, pino } from 'pino';

export type { Logger };

export const LOG_LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'silent'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

const UNWRITTEN_BYTES = 16 * 1024 * 1024;

/** A slow reader of the log must neither hold the process up nor fill its memory, so lines are dropped, and counted. */
function createJsonLogger(options: LoggerOptions): Logger {
  const output = pino.destination({ sync: false, maxLength: UNWRITTEN_BYTES });
  const logger = pino(options, output);
  let dropped = 0;
  output.on('drop', () => dropped++);
  output.on('drain', () => {
    const lines = dropped;
    dropped = 0;
    if (lines > 0)
      logger.warn({ lines }, 'lines of this log were dropped, since they came faster than they were written');
  });
  return logger;
}

/** Writes JSON lines to standard output, or readable ones when that is a terminal. */
export function createLogger(name: string, level: LogLevel, readable: boolean = process.stdout.isTTY): Logger {
  const options = { name, level, base: {}, timestamp: pino.stdTimeFunctions.isoTime };
  if (!readable) return createJsonLogger(options);
  const pretty: typeof import('pino-pretty') = createRequire(import.meta.url)('pino-pretty');
  return pino(options, pretty({ singleLine: true, sync: true, translateTime: 'SYS:HH:MM:ss' }));
}
