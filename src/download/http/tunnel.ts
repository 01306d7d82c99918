import { isIP, type Socket } from 'node:net';
import { ipv6Groups } from '../../core/address.js';
import { FetchError } from '../../core/errors.js';
import { receive } from './handshake.js';
import type { Head } from './head.js';
import { proxyAuthorization } from './message.js';
import { ResponseParser } from './parser.js';
import { credential, portOf, proxyFailure, proxyRefusedLogin } from './route.js';

export const unreachable = (url: URL, cause: string): FetchError =>
  new FetchError('network', `The proxy could not reach ${url.host}: ${cause}`);

/** Throws if the answer to a forwarded request is the proxy's own failure, and not the server's response. */
export function checkForwarded({ status, headers }: Head, proxy: URL, url: URL): void {
  if (status === 407) throw proxyRefusedLogin(proxy);
  if (status >= 500 && (/;\s*error=/.test(headers['proxy-status'] ?? '') || headers['x-squid-error']))
    throw unreachable(url, `it answered ${status}`);
}

/** Asks an HTTP proxy for a tunnel to the host of `url`. */
export async function httpTunnel(socket: Socket, proxy: URL, url: URL): Promise<void> {
  const target = `${url.hostname}:${portOf(url)}`;
  socket.write(`CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\n${proxyAuthorization(proxy)}\r\n`);
  let status = 0;
  let surplus = 0;
  const parser = new ResponseParser('CONNECT', { onHead: (head) => ({ status } = head), onBody() {} });
  while (!parser.done) {
    const bytes = await receive(socket);
    try {
      surplus = bytes.length - parser.push(bytes);
    } catch {
      throw proxyFailure(proxy, 'does not speak HTTP; check the scheme of its URL');
    }
  }
  if (status === 407) throw proxyRefusedLogin(proxy);
  if (status >= 500 && status !== 501) throw unreachable(url, `it answered ${status}`);
  if (status < 200 || status > 299) throw proxyFailure(proxy, `refused a tunnel to ${target} with status ${status}`);
  if (surplus) throw proxyFailure(proxy, 'sent bytes of its own into the tunnel');
}

const counted = (bytes: Buffer): number[] => [bytes.length, ...bytes];

/** Greets a SOCKS5 proxy (RFC 1928) and signs in if it asks (RFC 1929). */
export async function socksLogin(socket: Socket, proxy: URL): Promise<void> {
  const user = credential(proxy.username);
  const password = credential(proxy.password);
  if (user.length > 255 || password.length > 255)
    throw proxyFailure(proxy, 'cannot take a user name or password of more than 255 bytes');
  socket.write(Buffer.from(user.length ? [5, 2, 0, 2] : [5, 1, 0]));
  const [version, method] = await receive(socket, 2);
  if (version !== 5) throw proxyFailure(proxy, 'does not speak SOCKS5; check the scheme of its URL');
  if (method === 0) return;
  if (method !== 2 || !user.length) throw proxyRefusedLogin(proxy);
  socket.write(Buffer.from([1, ...counted(user), ...counted(password)]));
  if ((await receive(socket, 2))[1] !== 0) throw proxyRefusedLogin(proxy);
}

/** The replies that blame the target. Many proxies give the first for any failure to connect. */
const SOCKS_TARGET_FAULTS: Record<number, string> = {
  1: 'it reported a general failure',
  3: 'there is no route to its network',
  4: 'there is no route to the host',
  5: 'the connection was refused',
  6: 'the host did not answer',
};

const twoBytes = (value: number): number[] => [value >> 8, value & 255];

function socksAddress(host: string): number[] {
  if (isIP(host) === 4) return [1, ...host.split('.').map(Number)];
  if (isIP(host) === 6) return [4, ...ipv6Groups(host).flatMap(twoBytes)];
  if (host.length > 255) throw new FetchError('invalid', "The URL's host name is longer than 255 bytes");
  return [3, ...counted(Buffer.from(host))];
}

/** Asks a SOCKS5 proxy for a tunnel to `host`, which is the name or an address of the host of `url`. */
export async function socksTunnel(socket: Socket, proxy: URL, url: URL, host: string): Promise<void> {
  socket.write(Buffer.from([5, 1, 0, ...socksAddress(host), ...twoBytes(portOf(url))]));
  const [, reply = 0] = await receive(socket, 2);
  const fault = SOCKS_TARGET_FAULTS[reply];
  if (fault) throw unreachable(url, fault);
  if (reply !== 0) throw proxyFailure(proxy, `refused a tunnel to ${url.host} with SOCKS reply ${reply}`);
  // The rest is the address that the proxy bound, then its port.
  const [, type, first = 0] = await receive(socket, 3);
  await receive(socket, (type === 1 ? 3 : type === 4 ? 15 : first) + 2);
}
