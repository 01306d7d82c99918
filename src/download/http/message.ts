import { FetchError } from '../../core/errors.js';
import { TOKEN } from '../../core/http.js';
import type { WireRequest } from '../../core/transport.js';
import { basicAuth, type Route } from './route.js';

/** The transport alone frames a message and speaks to the proxy. */
const RESERVED = new Set([
  'host',
  'connection',
  'content-length',
  'transfer-encoding',
  'upgrade',
  'proxy-authorization',
]);
const EXPECTS_BODY = new Set(['POST', 'PUT', 'PATCH']);
const NOT_PLAIN = /[^\t -\xff]/;

function field(name: string, value: string): string {
  if (!TOKEN.test(name)) throw new FetchError('invalid', "A request header's name has a character that HTTP forbids");
  if (NOT_PLAIN.test(value)) {
    if (/[\0\r\n]/.test(value))
      throw new FetchError('invalid', `The value of the request header ${name} has a line break or a NUL`);
    if (/[\u0100-\uffff]/.test(value)) value = Buffer.from(value).toString('latin1');
  }
  // Some servers know a name only as browsers write it.
  return `${name.replace(/(?:^|-)[a-z]/g, (initial) => initial.toUpperCase())}: ${value}\r\n`;
}

/** The line that signs in to an HTTP proxy, or nothing. */
export function proxyAuthorization(proxy: URL): string {
  return proxy.username || proxy.password ? `Proxy-Authorization: ${basicAuth(proxy)}\r\n` : '';
}

/** A request's line and headers, one character to a byte. */
export function requestHead({ method, headers, body }: WireRequest, { url, forwarder }: Route): string {
  if (!TOKEN.test(method) || method.toUpperCase() === 'CONNECT')
    throw new FetchError('invalid', "The request's method is not one that can be sent");
  // `search` does not tell an empty query from none.
  const query = url.search || (url.href.split('#', 1)[0]?.endsWith('?') ? '?' : '');
  let head = `${method} ${forwarder ? url.origin : ''}${url.pathname}${query} HTTP/1.1\r\n`;
  head += `${field('Host', headers.host ?? url.host)}Connection: keep-alive\r\n`;
  if (forwarder) head += proxyAuthorization(forwarder);
  for (const name in headers) if (!RESERVED.has(name.toLowerCase())) head += field(name, headers[name] ?? '');
  if ((url.username || url.password) && headers.authorization === undefined)
    head += `Authorization: ${basicAuth(url)}\r\n`;
  // A part of a zipped body cannot be unzipped.
  if (headers['accept-encoding'] === undefined)
    head += `Accept-Encoding: ${headers.range === undefined ? 'gzip, deflate, br' : 'identity'}\r\n`;
  if (body || EXPECTS_BODY.has(method)) head += `Content-Length: ${body?.length ?? 0}\r\n`;
  return `${head}\r\n`;
}
