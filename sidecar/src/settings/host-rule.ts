import { isIP } from 'node:net';
import { z } from 'zod';

/** One entry of a sandbox's `network`. */
export interface HostRule {
  /** As `canonicalHost` spells it, or `*.` and a name. */
  host: string;
  /** Without one, the ports of HTTP and HTTPS. */
  port?: number;
}

const HOST_AND_PORT = /^(\[[\da-f:.]+\]|[^\s:/\\@?#%[\]]+)(?::([^:]*))?$/i;
const WEB_ADDRESS = /^(https?):\/\/([^/@]+)\/?$/i;
const NAME = /^(?=.{1,253}$)[\w-]{1,63}(?:\.[\w-]{1,63})*$/;
const MAPPED_IPV4 = /^::ffff:([\da-f]{1,4}):([\da-f]{1,4})$/;

/** The IPv4 address that two groups of an IPv6 address hold. */
export function ipv4In(groups: string[]): string {
  return groups.flatMap((group) => [Number.parseInt(group, 16) >> 8, Number.parseInt(group, 16) & 0xff]).join('.');
}

/** One spelling for each host: lower case, no closing dot, no brackets, and IPv4 as four numbers. Nothing if it is none. */
export function canonicalHost(text: string): string | undefined {
  const bracketed = isIP(text) === 6 ? `[${text}]` : text;
  if (HOST_AND_PORT.exec(bracketed)?.[1] !== bracketed || !URL.canParse(`http://${bracketed}`)) return undefined;
  const host = new URL(`http://${bracketed}`).hostname.replace(/^\[|\]$|\.$/g, '');
  const mapped = MAPPED_IPV4.exec(host);
  if (mapped) return ipv4In(mapped.slice(1));
  return isIP(host) || NAME.test(host) ? host : undefined;
}

export function portNumber(text: string): number | undefined {
  return /^[1-9]\d{0,4}$/.test(text) && Number(text) <= 65_535 ? Number(text) : undefined;
}

/** As it is written in the settings. */
export function ruleText({ host, port }: HostRule): string {
  return `${isIP(host) === 6 ? `[${host}]` : host}${port === undefined ? '' : `:${port}`}`;
}

/** An address as a package manager prints its registry's. The proxy sees no path, so a rule must not seem to limit one. */
function parseAddress(text: string): HostRule | string {
  const [, scheme, authority] = WEB_ADDRESS.exec(text) ?? [];
  if (!authority) return 'must be a host, or an http(s) address with no path or login, such as "example.com:8443"';
  const rule = parseRule(authority);
  return typeof rule === 'string' ? rule : { port: scheme?.toLowerCase() === 'https' ? 443 : 80, ...rule };
}

/** The rule, or what is wrong with it. */
function parseRule(text: string): HostRule | string {
  if (text.includes('://')) return parseAddress(text);
  if (text.includes('/')) return 'must be one host, with no path and no range of addresses';
  if (isIP(text) === 6) return `must have an IPv6 address in brackets, as in "[${text}]"`;
  const [, written = '', portText] = HOST_AND_PORT.exec(text) ?? [];
  if (written === '*') return 'cannot allow every host; list them, as in "example.com" or "*.example.com"';
  const wildcard = written.startsWith('*.') ? '*.' : '';
  const name = written.slice(wildcard.length);
  if (name.includes('*')) return 'may have "*" only as its whole first part, as in "*.example.com"';
  const host = canonicalHost(name);
  if (!host || (wildcard && isIP(host))) return 'must be a name, "*." and a name, or an address, with an optional port';
  if (wildcard && !host.includes('.')) return 'must have a name of two parts or more after "*.", as in "*.example.com"';
  if (isIP(host) === 4 && host !== name) return `must spell its address plainly, as "${host}"`;
  if (portText === undefined) return { host: wildcard + host };
  const port = portNumber(portText);
  return port ? { host: wildcard + host, port } : 'must have a port from 1 to 65535';
}

export const hostRuleSchema = z
  .string()
  .trim()
  .transform((text, context): HostRule => {
    const rule = parseRule(text);
    if (typeof rule !== 'string') return rule;
    context.addIssue({ code: 'custom', message: rule });
    return z.NEVER;
  });
