import { isIPv4, isIPv6 } from 'node:net';

const ipv4Number = (ip: string): number => ip.split('.').reduce((sum, part) => sum * 256 + Number(part), 0);

const PRIVATE_IPV4 = [
  '0.0.0.0/8', // this network
  '10.0.0.0/8',
  '100.64.0.0/10', // carrier-grade NAT
  '127.0.0.0/8',
  '169.254.0.0/16', // link-local
  '172.16.0.0/12',
  '192.0.0.0/24', // protocol assignments
  '192.168.0.0/16',
  '198.18.0.0/15', // benchmarking
  '224.0.0.0/3', // multicast, reserved and broadcast
].map((block) => {
  const [base = '', bits] = block.split('/');
  return { first: ipv4Number(base), size: 2 ** (32 - Number(bits)) };
});

const isPrivateIpv4 = (ip: number): boolean => PRIVATE_IPV4.some(({ first, size }) => ip >= first && ip < first + size);

/** The eight groups of an IPv6 address. */
export function ipv6Groups(ip: string): number[] {
  // The URL parser turns a dotted tail into groups.
  const canonical = new URL(`http://[${ip.split('%')[0]}]`).hostname.slice(1, -1);
  const [left = [], right = []] = canonical.split('::').map((half) => (half ? half.split(':') : []));
  const gap = Array<string>(8 - left.length - right.length).fill('0');
  return [...left, ...gap, ...right].map((group) => Number.parseInt(group, 16));
}

function isPrivateIpv6(ip: string): boolean {
  const [a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0] = ipv6Groups(ip);
  const mapped = (a | b | c | d | e) === 0 && f === 0xffff;
  const nat64 = a === 0x64 && b === 0xff9b && (c | d | e | f) === 0;
  if (mapped || nat64) return isPrivateIpv4(g * 0x10000 + h);
  if (a === 0x2002) return isPrivateIpv4(b * 0x10000 + c); // 6to4
  if (a === 0x2001 && b === 0) return true; // Teredo, which hides its IPv4 address
  return a < 0x2000 || a > 0x3fff; // only 2000::/3 is global unicast
}

/** Whether an IP address is off the public internet: loopback, private, link-local and the like. A name is not. */
export function isPrivateAddress(ip: string): boolean {
  if (isIPv4(ip)) return isPrivateIpv4(ipv4Number(ip));
  const bare = bareHost(ip);
  return isIPv6(bare) && isPrivateIpv6(bare);
}

/** Whether a URL's host is known to be private without a lookup: such an address, or `localhost`. */
export function isPrivateHost(hostname: string): boolean {
  return /(^|\.)localhost\.?$/i.test(hostname) || isPrivateAddress(hostname);
}

/** A URL's host without the brackets of an IPv6 address. */
export function bareHost(hostname: string): string {
  return hostname.startsWith('[') ? hostname.slice(1, -1) : hostname;
}
