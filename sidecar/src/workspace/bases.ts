// Where in the repository, as it is now, each piece of earlier work belongs.
import type { Source } from '../../../shared/src/messages.js';
import type { Workspace } from './checkout-state.js';
import type { Mirror } from './mirror.js';

export interface Footing {
  /** What the source's commits or its patch go on: its own base, if that can still be had. */
  base: string;
  /** The ref that takes the place of a base which is no longer in the repository's history. */
  replacement?: { ref: string; tip: string };
}

export interface Bases {
  ofSources: Footing[];
  /** Of the task's ref. Earlier work may do without. */
  tip?: string;
}

export async function findBases(
  mirror: Mirror,
  { ref }: Workspace,
  sources: readonly Source[],
  ontoRef: boolean,
): Promise<Bases> {
  const tip = await mirror.find(ref ?? 'HEAD');
  if (!tip && (ontoRef || sources.length === 0)) throw mirror.noSuchRef(ref);
  const own = tip === undefined ? undefined : { ref: ref ?? 'HEAD', tip };

  async function footingOf({ base_commit, checkpoint }: Source): Promise<Footing> {
    const base = base_commit ? await mirror.find(base_commit) : undefined;
    // Work that is merged onto a ref needs its base only for that merge.
    if (base && ontoRef) return { base };
    const theirs = ontoRef ? undefined : checkpoint?.work?.ref;
    const theirTip = theirs && theirs !== ref ? await mirror.find(theirs) : undefined;
    const replacement = theirs && theirTip ? { ref: theirs, tip: theirTip } : own;
    if (base && (!replacement || (await mirror.reaches(base, [replacement.tip])))) return { base };
    if (!replacement) throw mirror.noSuchRef(ref);
    return { base: base ?? replacement.tip, replacement };
  }

  const ofSources: Footing[] = [];
  for (const source of sources) ofSources.push(await footingOf(source));
  return { ofSources, tip };
}
