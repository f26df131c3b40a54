// Which proxy, if any, the environment names for an address.
import { BlockList, isIP } from 'node:net';
import { hostname, networkInterfaces } from 'node:os';
import { getProxyForUrl } from 'proxy-from-env';

export interface ProxySetting {
  /** The variable that names it. */
  variable: string;
  /** Nothing if the value is not the address of an HTTP or HTTPS proxy. It may hold a password. */
  url: URL | undefined;
}

const LOCAL_RANGES = ['127.0.0.0/8', '0.0.0.0', '::1', '::'];

function bareHost(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

/** `range` is an address or a CIDR range. Anything else holds nothing. */
function isInRange(address: string, range: string): boolean {
  const familyOf = (text: string): 'ipv4' | 'ipv6' => (isIP(text) === 6 ? 'ipv6' : 'ipv4');
  const [, start = '', bits] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  const allBits = isIP(start) === 6 ? 128 : 32;
  const prefix = Number(bits ?? allBits);
  if (!isIP(start) || prefix > allBits) return false;
  const list = new BlockList();
  list.addSubnet(start, prefix, familyOf(start));
  return list.check(address, familyOf(address));
}

function ownAddresses(): string[] {
  try {
    return Object.values(networkInterfaces()).flatMap((each = []) => each.map(({ address }) => address));
  } catch {
    // Some sandboxes do not list them.
    return [];
  }
}

/** A proxy elsewhere would take such an address for its own, or have no way to it. */
function isThisMachine(host: string): boolean {
  if (!isIP(host)) return /(^|\.)localhost\.?$/.test(host) || host === hostname().toLowerCase();
  return [...LOCAL_RANGES, ...ownAddresses()].some((range) => isInRange(host, range));
}

/** As curl reads `NO_PROXY`: beyond what the library matches, a range covers its addresses and a name its subdomains. */
function isExempt(target: URL): boolean {
  const host = bareHost(target);
  if (isIP(host)) {
    const entries = (process.env.no_proxy || process.env.NO_PROXY || '').split(/[,\s]/);
    return !getProxyForUrl(target.href) || entries.some((entry) => isInRange(host, entry));
  }
  const labels = host.split('.');
  const domains = labels.map((_label, index) => labels.slice(index).join('.')).filter(Boolean);
  const addresses = domains.map((domain) => `${target.protocol}//${domain}:${target.port}`);
  return addresses.some((address) => URL.canParse(address) && !getProxyForUrl(address));
}

/** `target` is an `http:` or `https:` address. */
export function chooseProxy(target: URL): ProxySetting | undefined {
  const name = target.protocol === 'https:' ? 'https_proxy' : 'http_proxy';
  const variable = [name, name.toUpperCase()].find((each) => process.env[each]?.trim());
  if (!variable || isThisMachine(bareHost(target)) || isExempt(target)) return undefined;
  const value = (process.env[variable] as string).trim();
  // The library would take a bare host and port in HTTPS_PROXY for a proxy that speaks TLS, which few do.
  const address = value.includes('://') ? value : `http://${value}`;
  return { variable, url: /^https?:/i.test(address) && URL.canParse(address) ? new URL(address) : undefined };
}
