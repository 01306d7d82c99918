// Loopback servers that send exactly the bytes that a test gives them.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { onTestFinished } from 'vitest';

/** Listens on loopback until the test ends. `open` holds the live sockets, and `connections` counts them all. */
export async function listen(onSocket, { tls = undefined, host = '127.0.0.1', port = 0 } = {}) {
  const accept = (socket) => onSocket(socket.on('error', () => {}).setNoDelay());
  const server = tls ? createTlsServer(tls, accept) : createServer(accept);
  const listener = {
    port,
    connections: 0,
    open: new Set(),
    async close() {
      for (const socket of listener.open) socket.destroy();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  server.on('connection', (socket) => {
    listener.connections++;
    listener.open.add(socket.on('close', () => listener.open.delete(socket)));
  });
  await once(server.listen(port, host), 'listening');
  listener.port = server.address().port;
  onTestFinished(listener.close);
  return listener;
}

/** A port on which a server of this test has just stopped listening. */
export async function closedPort(options = {}) {
  const listener = await listen(() => {}, options);
  await listener.close();
  return listener.port;
}

/** Calls `onRequest` with each whole request. `nth` counts from 1 on each socket. Returns the way to stop. */
export function readRequests(socket, onRequest) {
  let text = '';
  let nth = 0;
  const onData = (data) => {
    text += data.toString('latin1');
    const end = text.indexOf('\r\n\r\n');
    if (end < 0) return;
    const head = text.slice(0, end);
    const [line, ...fields] = head.split('\r\n');
    const pairs = fields.map((field) => /^(.*?): ?(.*)$/s.exec(field));
    const headers = Object.fromEntries(pairs.map(([, name, value]) => [name.toLowerCase(), value]));
    const length = end + 4 + Number(headers['content-length'] ?? 0);
    if (text.length < length) return;
    const [method, path] = line.split(' ');
    const body = text.slice(end + 4, length);
    text = text.slice(length);
    onRequest({ method, path, head, headers, body, socket, nth: ++nth });
  };
  socket.on('data', onData);
  return () => socket.off('data', onData);
}

/** Strings, one character to a byte, and buffers, joined. */
export const bytes = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part, 'latin1')));

/** A response with a true Content-Length. */
export function reply(body, headers = {}, status = 200) {
  const fields = Object.entries({ 'Content-Length': body.length, ...headers }).map((pair) => `${pair.join(': ')}\r\n`);
  return bytes(`HTTP/1.1 ${status} Status\r\n`, ...fields, '\r\n', body);
}

/**
 * `answer` is the bytes of every response, or a function of the request that returns them or uses `request.socket`.
 * With `hangUp`, each connection is closed after its response.
 */
export async function rawServer(answer, { hangUp = false, ...options } = {}) {
  const requests = [];
  const onRequest = (request) => {
    requests.push(request);
    const response = typeof answer === 'function' ? answer(request) : answer;
    if (typeof response === 'string' || Buffer.isBuffer(response))
      request.socket[hangUp ? 'end' : 'write'](bytes(response));
  };
  const listener = await listen((socket) => readRequests(socket, onRequest), options);
  const url = (path = '/', host = '127.0.0.1') => `${options.tls ? 'https' : 'http'}://${host}:${listener.port}${path}`;
  return Object.assign(listener, { requests, url });
}
