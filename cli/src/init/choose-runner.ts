import type { Agent } from '../../../shared/src/agent.js';
import { findOnPath } from '../../../shared/src/node/find-on-path.js';
import { AGENT_CLIS } from '../../../shared/src/preset-names.js';
import { isFreeRunner } from '../../../shared/src/statuses.js';

const USUAL_AGENT = 'claude';

export interface RunnerChoice {
  runner: string;
  why: string;
}

/** A hub knows only a runner's name, and one that is named after no agent may do anything. So those come last. */
function bestOffer(sidecars: Agent[]): RunnerChoice | undefined {
  const offers = sidecars.flatMap(({ name: sidecar, status, runners }) =>
    runners
      .filter(({ name }) => !isFreeRunner(name))
      .map(({ name, available }) => {
        const place = AGENT_CLIS.findIndex((agent) => name.includes(agent));
        return { sidecar, name, place, isKnown: place >= 0, isReady: available && status === 'online' };
      }),
  );
  const [best] = offers.sort(
    (a, b) => +b.isKnown - +a.isKnown || +b.isReady - +a.isReady || a.place - b.place || a.name.localeCompare(b.name),
  );
  if (!best) return undefined;
  const doubt = best.isKnown ? '' : '; if it is no coding agent, name another';
  return { runner: best.name, why: `the sidecar ${best.sidecar} offers it${doubt}` };
}

export function chooseRunner(sidecars: Agent[], path?: string): RunnerChoice {
  const offer = bestOffer(sidecars);
  if (offer) return offer;
  const installed = AGENT_CLIS.find((name) => findOnPath(name, path));
  if (installed) return { runner: installed, why: 'it is on the PATH' };
  return {
    runner: USUAL_AGENT,
    why: `a default, since none of ${AGENT_CLIS.join(', ')} was found on a sidecar or the PATH`,
  };
}
