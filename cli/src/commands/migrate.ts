import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { pino } from 'pino';
import { HUB_SETTINGS, type HubSettings, loadHubSettings } from '../../../hub/src/settings.js';
import { type MoveOutcome, type MoveProgress, moveStore } from '../../../hub/src/store/move/move-store.js';
import { formatBytes } from '../../../shared/src/limits.js';
import { ADMIN_TOKEN_FILE } from '../../../shared/src/node/paths.js';
import { UsageError } from '../exit-status.js';
import { addExamples } from '../help.js';
import { clearProgress, isLive, note, present, showProgress } from '../output/terminal.js';
import { printable } from '../output/text.js';
import { addSettingFlags } from '../setting-flags.js';

/** Between lines of progress where one cannot replace another, as in a log. */
const LINE_INTERVAL_MS = 10_000;

const withCommas = (count: number): string => count.toLocaleString('en-US');

function describeProgress(progress: MoveProgress): string {
  switch (progress.step) {
    case 'waiting':
      return 'waiting for another move into this database to end';
    case 'reading':
      return `looking for damage in the SQLite store (${formatBytes(progress.sizeBytes)})`;
    case 'upgrading':
      return "upgrading the copy to this version's format";
    default: {
      const { step, table, rows, totalRows, bytes } = progress;
      return `${step} ${table}; ${withCommas(rows)} of ${withCommas(totalRows)} rows, ${formatBytes(bytes)} so far`;
    }
  }
}

function progressPrinter(): (progress: MoveProgress) => void {
  let printedAt = performance.now();
  return (progress) => {
    if (isLive(process.stderr)) showProgress(describeProgress(progress));
    else if (!('table' in progress) || performance.now() - printedAt >= LINE_INTERVAL_MS) {
      printedAt = performance.now();
      note(describeProgress(progress));
    }
  };
}

function tokenAdvice({ admin_token, data_dir }: HubSettings): string[] {
  const file = join(data_dir, ADMIN_TOKEN_FILE);
  if (admin_token !== undefined || !existsSync(file)) return ['Give each hub the admin_token that this one had.'];
  return [
    `The admin token is not in the store, but in ${file}.`,
    'A hub with this data folder goes on using it. Give any other hub that token as admin_token.',
  ];
}

function describeOutcome({ file, target, at, rows }: MoveOutcome, settings: HubSettings): string[] {
  const total = Object.values(rows ?? {}).reduce((sum, count) => sum + count, 0);
  const headline = rows
    ? [
        `Moved ${file} to ${target}.`,
        `All ${withCommas(total)} rows were checked. Tasks: ${withCommas(rows.tasks ?? 0)}.`,
      ]
    : [`${file} was already moved to ${target} at ${at.toISOString()}.`, 'Nothing was copied.'];
  return [
    ...headline,
    '',
    "Next, set database_url (or MUSTER_DATABASE_URL) to that database's address, and start the hub as before.",
    'Its sidecars reconnect and carry on, and tokens from "muster token create" still work.',
    ...tokenAdvice(settings),
    '',
    'The SQLite store is as it was, but a hub now refuses to start on it. Remove it when you are content.',
  ].map(printable);
}

export function define(command: Command): void {
  command.option('--to <url>', 'postgres://… of an empty database (the setting database_url)');
  command.option('--json', 'print JSON');
  const sources = addSettingFlags(command, {
    data_dir: HUB_SETTINGS.data_dir,
    database_url: { ...HUB_SETTINGS.database_url, help: 'the same as --to' },
  });
  addExamples(
    command,
    'muster migrate --to postgres://muster@db.example.com/muster',
    'muster migrate --config hub.yaml    # with database_url there, so that no password is on the command line',
  );
  command.action(async (options: { to?: string; json?: boolean }) => {
    const settings = loadHubSettings(sources());
    const url = options.to?.trim() ?? settings.database_url;
    if (!url || !/^postgres(ql)?:\/\//.test(url)) {
      throw new UsageError(
        'name the database as postgres://…, with --to, MUSTER_DATABASE_URL or database_url in --config',
      );
    }
    const logger = pino({ level: 'warn' }, { write: (line) => note(JSON.parse(line).msg) });
    const outcome = await moveStore(settings.data_dir, url, { logger, onProgress: progressPrinter() });
    clearProgress();
    const { file, target, at, rows } = outcome;
    const summary = { file, target, moved_at: at.toISOString(), already_moved: !rows, rows: rows ?? null };
    present(options, summary, () => describeOutcome(outcome, settings));
  });
}
