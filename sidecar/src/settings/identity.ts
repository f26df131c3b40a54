// A sidecar with no `name` is called after its host. A host's name can change, as a laptop's does with its network, and
// the hub would then meet a stranger and run its attempts again. So the first name is kept in the data folder.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { defaultSidecarDataDir } from '../../../shared/src/node/paths.js';
import { UserError } from '../../../shared/src/problem.js';
import { nameSchema } from '../../../shared/src/task-spec.js';

export interface Identity {
  name: string;
  data_dir: string;
}

/** Who a sidecar with no `name` is: the first of `formerly` whose folder is free, or else `afresh`. */
export interface Unnamed {
  formerly: Identity[];
  afresh: Identity;
}

const NAME_FILE = 'default-name.json';
const noteSchema = z.object({ name: nameSchema, machine: z.string() });

function orElse<T>(otherwise: T, attempt: () => T): T {
  try {
    return attempt();
  } catch {
    return otherwise;
  }
}

/** Keeps apart machines that share a home folder, or were made from one image. Empty where the system has none. */
const machineId = (): string => orElse('', () => readFileSync('/etc/machine-id', 'utf8').trim());

function rememberedIn(folder: string): Identity[] {
  const note = orElse(undefined, () => noteSchema.parse(JSON.parse(readFileSync(join(folder, NAME_FILE), 'utf8'))));
  return note?.machine === machineId() ? [{ name: note.name, data_dir: folder }] : [];
}

function hostName(): string {
  const name = hostname();
  if (nameSchema.safeParse(name).success) return name;
  throw new UserError(`the host name ${JSON.stringify(name)} cannot be a sidecar's name; set "name"`);
}

export function findIdentity(dataDir: string | undefined, env: NodeJS.ProcessEnv | undefined): Unnamed {
  if (dataDir !== undefined) {
    return { formerly: [], afresh: rememberedIn(dataDir)[0] ?? { name: hostName(), data_dir: dataDir } };
  }
  const folderOf = (name: string): string => defaultSidecarDataDir(name, env);
  const siblings = orElse([], () => readdirSync(dirname(folderOf('any'))));
  const formerly = siblings.flatMap((each) => rememberedIn(folderOf(each)));
  const own = formerly.find(({ name }) => name === hostname());
  if (own) return { formerly: [], afresh: own };
  // A host's name that is no valid one matters only if there is none to remember.
  const name = orElse(formerly[0]?.name, hostName) ?? hostName();
  return { formerly, afresh: { name, data_dir: folderOf(name) } };
}

/** A folder that cannot be written keeps the sidecar from work anyway, and its journal says so. */
export function rememberName({ name, data_dir, unnamed }: Identity & { unnamed?: Unnamed }): void {
  if (!unnamed || rememberedIn(data_dir)[0]?.name === name) return;
  const note = JSON.stringify({ name, machine: machineId() });
  orElse(undefined, () => writeFileSync(join(data_dir, NAME_FILE), note, { flush: true }));
}
