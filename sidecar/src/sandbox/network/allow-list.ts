import { isIP } from 'node:net';
import { canonicalHost, type HostRule } from '../../settings/host-rule.js';
import { isLoopback, isPublic } from './addresses.js';

export type Target = Required<HostRule>;

const WEB_PORTS = [80, 443];

/** Where an `http:`, `https:` or `tcp:` address leads. */
export function targetOf(url: URL): Target | undefined {
  const host = canonicalHost(url.hostname);
  const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80));
  return host && port ? { host, port } : undefined;
}

/** A service that listens on every address may name that as its own. */
function serviceTarget(ready: string): Target[] {
  const target = targetOf(new URL(ready));
  if (!target) return [];
  return [['0.0.0.0', '::'].includes(target.host) ? { ...target, host: 'localhost' } : target];
}

function covers(rule: HostRule, { host, port }: Target): boolean {
  const isHost = rule.host.startsWith('*.') ? !isIP(host) && host.endsWith(rule.host.slice(1)) : rule.host === host;
  return isHost && (rule.port === undefined ? WEB_PORTS.includes(port) : rule.port === port);
}

/** What one sandbox may reach. */
export class AllowList {
  private readonly services: Target[];

  constructor(
    private readonly rules: readonly HostRule[],
    readyAddresses: readonly string[],
  ) {
    this.services = readyAddresses.flatMap(serviceTarget);
  }

  allows(target: Target): boolean {
    return [...this.rules, ...this.services].some((rule) => covers(rule, target));
  }

  /** Whether the name of an allowed `target` may lead to `address`. A service is wherever its owner has put it. */
  allowsAnswer(target: Target, address: string): boolean {
    const vouches = ({ host, port = target.port }: HostRule): boolean => host === address && port === target.port;
    return this.rules.some(vouches) || this.services.some((each) => covers(each, target)) || isPublic(address);
  }

  /** The ports of this machine's loopback that were named outright. */
  get loopbackTargets(): Target[] {
    const all = [...this.services, ...this.rules];
    return all.filter((rule): rule is Target => rule.port !== undefined && isLoopback(rule.host));
  }
}

/** A host and its port as an entry of `network` would allow them, in the fewest words. */
export function entryFor({ host, port }: Target): HostRule {
  return WEB_PORTS.includes(port) ? { host } : { host, port };
}
