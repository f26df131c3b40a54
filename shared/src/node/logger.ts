import { createRequire } from 'node:module';
import { type Logger, pino } from 'pino';

export type { Logger };

export const LOG_LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'silent'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** Writes JSON lines to standard output, or readable ones when that is a terminal. */
export function createLogger(name: string, level: LogLevel, readable: boolean = process.stdout.isTTY): Logger {
  const options = { name, level, base: {}, timestamp: pino.stdTimeFunctions.isoTime };
  if (!readable) return pino(options);
  const pretty: typeof import('pino-pretty') = createRequire(import.meta.url)('pino-pretty');
  return pino(options, pretty({ singleLine: true, sync: true, translateTime: 'SYS:HH:MM:ss' }));
}
