// Decides which addresses the sidecar fetches for a task, with its own credentials and outside any sandbox.
import { dirname, isAbsolute, join, normalize, resolve } from 'node:path';
import { isLocalRepo, withoutLogin } from '../../../shared/src/repository.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { isWithin, readAtOnce, realPathOf, whilePinned } from '../sandbox/fence.js';
import { isLocalRule, matchesRule, type RepositoryRule } from '../settings/repository-rules.js';

/** Git or a server would read such an address otherwise than a pattern does. */
const MISLEADING = /[#?\\[\]\p{Cc}]|%(?:2[ef]|5c)|(?:^|[/:])\.\.?(?:\/|$)/iu;
/** Also by way of one of its processes, or of another sidecar's. */
const OF_AN_ATTEMPT = /^\/(?:proc|dev)\/|\/attempts\/[\w-]+\.\d+(?:\/|$)/;
/** Git follows a file `.git` up to this size, however much of it is padding. */
const GIT_FILE_BYTES = 1024 * 1024;
const IPV6_HOST = /(?<=^\w+:\/\/(?:[\w.-]+@)?)\[[\da-f:.]+\]/i;
const SERVER = /^(?:\w+:\/\/(?:[^/]*@)?|[\w.-]+@)?(\[[^\]]*\]|[^/:]*)(?::(\d+)(?=\/|$))?/;

export interface GateSettings {
  /** Absent if the sidecar has no `repositories`. */
  rules?: readonly RepositoryRule[];
  allowCommands: boolean;
  /** The folders that sandboxed tasks may write. */
  writtenByAny: readonly string[];
  privatePaths: readonly string[];
  sidecar: string;
}

const localPathOf = (address: string): string => address.replace(/^file:\/\//, '');
const withRealPaths = (paths: readonly string[]): string[] => paths.flatMap((path) => [path, realPathOf(path) ?? path]);
const serverOf = (address: string): string => SERVER.exec(address)?.slice(1).join(':').toLowerCase() ?? '';

/** What a local address is matched by in `repositories`: its path as written, and where that leads. */
export function localFormsOf(address: string): string[] {
  const path = localPathOf(address);
  return [normalize(path), realPathOf(path) ?? realPathOf(`${path}.git`) ?? path];
}

/** Where git may find the repository that `path` names: also with `.git` added, and by way of a file `.git`. */
function placesOf(path: string): string[] {
  const folders = [resolve(path), `${resolve(path)}.git`];
  const places = folders.flatMap((folder) => [folder, join(folder, '.git')]);
  const targetOf = (place: string): string[] => {
    const text = whilePinned(place, undefined, (file) =>
      file.stats.isFile() && file.stats.size <= GIT_FILE_BYTES ? readAtOnce(file).toString() : '',
    );
    const named = /^gitdir: (.*)/.exec(text ?? '')?.[1];
    return named ? [resolve(dirname(place), named)] : [];
  };
  return withRealPaths([...places, ...places.flatMap(targetOf)]);
}

export class RepositoryGate {
  /** `repo` is the task's own. With no `rules`, what that names must be on the same server. */
  constructor(
    private readonly settings: GateSettings,
    private readonly repo: string,
  ) {}

  /** Throws unless it may be fetched. `role` says what it is, as in "The submodule". */
  require(address: string, role: string): void {
    const fault = isLocalRepo(address) ? this.localFault(address) : this.remoteFault(address);
    if (fault === undefined) return;
    const { sidecar } = this.settings;
    throw new AttemptFailure(
      'invalid_task',
      `${role} ${withoutLogin(address)} is not fetched on ${sidecar}: ${fault}.`,
    );
  }

  private localFault(address: string): string | undefined {
    const { rules, allowCommands, writtenByAny, privatePaths } = this.settings;
    if (!allowCommands) return 'a local address needs "allow_commands: true" there';
    const path = localPathOf(address);
    const isPlain = isAbsolute(path) && !path.split('/').includes('..') && (path === address || !path.includes('%'));
    if (!isPlain) return 'it is no plain path or address';
    const hidden = withRealPaths(privatePaths);
    // A push would run the hooks that a task has left in such a repository.
    const isOwn = (form: string): boolean =>
      OF_AN_ATTEMPT.test(form) || hidden.some((folder) => isWithin(form, folder));
    const places = placesOf(normalize(path));
    if (places.some(isOwn)) return "it is among Muster's own files, or a task's";
    const written = withRealPaths(writtenByAny).find((folder) =>
      places.some((place) => isWithin(place, folder) || isWithin(folder, place)),
    );
    if (written) return `sandboxed tasks may write ${written}`;
    if (!rules) return address === this.repo ? undefined : 'a local address must be listed in "repositories" there';
    const isListed = (form: string): boolean =>
      !MISLEADING.test(form) && rules.some((rule) => isLocalRule(rule) && matchesRule(rule, form));
    return localFormsOf(address).some(isListed) ? undefined : 'it matches nothing in "repositories" there';
  }

  private remoteFault(address: string): string | undefined {
    const { rules } = this.settings;
    if (!rules && address === this.repo) return undefined;
    if (MISLEADING.test(address.replace(IPV6_HOST, 'host'))) return 'it is no plain address';
    if (rules) {
      const isListed = rules.some((rule) => !isLocalRule(rule) && matchesRule(rule, address));
      return isListed ? undefined : 'it matches nothing in "repositories" there';
    }
    if (!isLocalRepo(this.repo) && serverOf(address) === serverOf(this.repo)) return undefined;
    return `in a sandbox, an address on another server than the repository's must be listed in "repositories" there`;
  }
}
