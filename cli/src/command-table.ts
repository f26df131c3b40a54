import type { Command } from 'commander';

interface CommandEntry {
  name: string;
  group: string;
  summary: string;
  load(): Promise<{ define(command: Command): void }>;
}

function group(title: string, entries: [string, string, CommandEntry['load']][]): CommandEntry[] {
  return entries.map(([name, summary, load]) => ({ name, group: title, summary, load }));
}

export const COMMANDS: CommandEntry[] = [
  ...group('Daemons', [
    ['hub', 'Start a hub', () => import('./commands/hub.js')],
    ['sidecar', "Start a sidecar, which runs a hub's tasks on this machine", () => import('./commands/sidecar.js')],
  ]),
];
