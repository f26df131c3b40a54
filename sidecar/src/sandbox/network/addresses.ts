// Which addresses are the internet's. All of them are spelt as `canonicalHost` does.
import { BlockList, isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import { canonicalHost, ipv4In } from '../../settings/host-rule.js';

function listOf(family: 'ipv4' | 'ipv6', ranges: string[]): (address: string) => boolean {
  const list = new BlockList();
  for (const [start = '', bits] of ranges.map((range) => range.split('/'))) list.addSubnet(start, Number(bits), family);
  return (address) => list.check(address, family);
}

const isLocalIpv4 = listOf('ipv4', [
  ...['0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '224.0.0.0/3'],
  ...['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10', '192.0.0.0/24', '198.18.0.0/15'],
  // Azure's machines reach their host at this public address.
  '168.63.129.16/32',
]);
const isGlobalIpv6 = listOf('ipv6', ['2000::/3']);
/** Teredo and 6to4, which wrap an IPv4 address. */
const isTunnelled = listOf('ipv6', ['2001::/32', '2002::/16']);
const NAT64 = /^64:ff9b::([\da-f]{1,4}):([\da-f]{1,4})$/;

function isOwn(address: string): boolean {
  const own = Object.values(networkInterfaces()).flatMap((each = []) => each);
  return own.some((each) => canonicalHost(each.address) === address);
}

export function isPublic(address: string): boolean {
  const translated = NAT64.exec(address);
  if (translated) return isPublic(ipv4In(translated.slice(1)));
  const isRouted = isIP(address) === 4 ? !isLocalIpv4(address) : isGlobalIpv6(address) && !isTunnelled(address);
  return isRouted && !isOwn(address);
}

export function isLoopback(host: string): boolean {
  return host === 'localhost' || host === '::1' || (isIP(host) === 4 && host.startsWith('127.'));
}
