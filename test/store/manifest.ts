import { createHash } from 'node:crypto';
import type { CheckpointPart, Manifest } from '../../shared/src/checkpoint.js';

export const BASE = 'b'.repeat(40);

export type Parts = Partial<Record<CheckpointPart, string>>;
export const hashOf = (content: string): string => createHash('sha256').update(content).digest('hex');

/** Work with a bundle has a commit of the agent's own, so it is more than one patch. */
export function manifestOf(sequence: number, { patch, bundle, session }: Parts): Manifest {
  const commit = 'c'.repeat(40);
  const work = { base_commit: BASE, commit, branch: null, ref: null, asides: [], lfs: null, conflict: null };
  const hashes = { patch: hashOf(patch ?? ''), bundle: bundle ? hashOf(bundle) : null };
  return {
    sequence,
    work: patch === undefined ? null : { ...work, ...hashes, head: bundle ? commit : BASE },
    session: session ? { id: 'talk', preset: 'claude', path: 'p', totals: null, sha256: hashOf(session) } : null,
  };
}
