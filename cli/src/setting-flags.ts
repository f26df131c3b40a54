import { type Command, Option } from 'commander';
import {
  flagName,
  type SettingKind,
  type SettingSources,
  type SettingsTable,
  variableName,
} from '../../shared/src/node/settings.js';

const PLACEHOLDERS: Record<SettingKind, string> = {
  text: '<value>',
  path: '<path>',
  number: '<number>',
  boolean: '[true|false]',
  list: '<a,b>',
  json: '<json>',
  switch: '[json]',
};

/** Gives `command` a flag for each setting, and `--config`. The function that it returns reads them once parsed. */
export function addSettingFlags(command: Command, table: SettingsTable): () => SettingSources {
  command.option('-c, --config <file>', 'settings in YAML or JSON; a variable beats the file, and a flag beats both');
  const options = Object.entries(table).map(([key, { kind, help }]): [string, Option] => {
    const option = new Option(`${flagName(key)} ${PLACEHOLDERS[kind]}`, `${help} [${variableName(key)}]`);
    if (kind === 'list') option.argParser((value, earlier?: string) => (earlier ? `${earlier},${value}` : value));
    command.addOption(option);
    return [key, option];
  });
  return () => ({
    flags: Object.fromEntries(options.map(([key, option]) => [key, command.getOptionValue(option.attributeName())])),
    env: process.env,
    configFile: command.getOptionValue('config'),
  });
}
