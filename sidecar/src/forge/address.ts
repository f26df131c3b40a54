// From a repository's address to its forge's API, and to its name there.
import { isLocalRepo, plainAddress, withoutLogin } from '../../../shared/src/repository.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import type { ForgeSettings } from '../settings/forge-settings.js';

const WEB_ADDRESS = /^(https?:\/\/[^/]+)(.*)$/i;
const OTHER_ADDRESS = /^(?:\w+:\/\/(?:[^/]*@)?(\[[^\]]*\]|[^/:]+)(?::\d*)?|(?:[^/:]*@)?([^/:]+):)(.*)$/;
const NAME = /^(?!\.+$)[\w.-]+$/;
const GITHUB_COM = /^(?:(?:www|ssh|api)\.)?(github\.com|[\w-]+\.ghe\.com)$/;

/** SSH and git's own protocol say nothing of the web server's port, or of a path that it lies under. */
function split(address: string): { origin?: string; parts: string[] } {
  const partsOf = (path = ''): string[] => path.split('/').filter(Boolean);
  if (isLocalRepo(address)) return { parts: partsOf(address) };
  const [, origin, webPath] = WEB_ADDRESS.exec(address) ?? [];
  if (origin) return { origin, parts: partsOf(webPath) };
  const [, host, scpHost, path] = OTHER_ADDRESS.exec(address) ?? [];
  return { origin: `https://${host ?? scpHost}`, parts: partsOf(path).slice(-2) };
}

/** It ends in a slash. `repo` may be a glob. Nothing if neither it nor `url` names a server. */
export function apiOf({ type, url }: ForgeSettings, repo: string): URL | undefined {
  const { origin, parts } = split(plainAddress(repo));
  const site = url ?? (origin && [origin, ...parts.slice(0, -2)].join('/'));
  if (!site || !URL.canParse(site)) return undefined;
  const { host, origin: server, pathname } = new URL(site);
  const hosted = type === 'github' ? GITHUB_COM.exec(host)?.[1] : undefined;
  if (hosted) return new URL(`https://api.${hosted}/`);
  const root = pathname.replace(/(?:\/api\/v\d)?\/*$/, '');
  return new URL(`${server}${root}/api/${type === 'github' ? 'v3' : 'v1'}/`);
}

/** `name` is `owner/repository`. */
export function locateOnForge(settings: ForgeSettings, repo: string): { api: URL; name: string } {
  const api = apiOf(settings, repo);
  const names = split(plainAddress(repo)).parts.slice(-2);
  if (api && names.length === 2 && names.every((name) => NAME.test(name))) return { api, name: names.join('/') };
  throw new AttemptFailure(
    'invalid_task',
    `No pull request can be opened for ${withoutLogin(repo)}: its address does not end in an owner and a repository.`,
  );
}
