// Proxies on loopback that last until the test ends. Whatever host is asked for, they connect to 127.0.0.1.
import { once } from 'node:events';
import { connect } from 'node:net';
import { bytes, listen, readRequests, reply } from './raw-server.js';

/** `url` has the credentials. `passed` lists the `method` and `target` of all that was let through. */
function asProxy(listener, scheme, { username, password }, passed) {
  const login = username ? `${encodeURIComponent(username)}:${encodeURIComponent(password)}@` : '';
  return Object.assign(listener, { url: `${scheme}://${login}127.0.0.1:${listener.port}`, passed });
}

function reach(client, port, onConnect, onFailure) {
  const upstream = connect({ host: '127.0.0.1', port, noDelay: true });
  client.on('close', () => upstream.destroy());
  upstream.on('error', onFailure).once('connect', () => {
    upstream.off('error', onFailure).on('error', () => client.destroy());
    onConnect(upstream);
  });
}

/** Forwards plain requests and opens tunnels. With `tls` (see `certificate()`), it is an HTTPS proxy. */
export async function httpProxy({ username = '', password = '', tls = undefined } = {}) {
  const passed = [];
  const login = `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
  const serve = (client) => {
    const down = () => client.end(reply('', { 'Proxy-Status': 'test; error=connection_refused' }, 502));
    let previous: { end(): void } | undefined;
    const stop = readRequests(client, ({ method, path, head, headers, body }) => {
      if (username && headers['proxy-authorization'] !== login)
        return client.write(reply('', { 'Proxy-Authenticate': 'Basic realm="test"' }, 407));
      passed.push({ method, target: path, headers });
      if (method === 'CONNECT') {
        stop();
        const tunnel = (upstream) => {
          client.write('HTTP/1.1 200 Connection established\r\n\r\n');
          client.pipe(upstream).pipe(client);
        };
        return reach(client, Number(path.split(':').at(-1)), tunnel, down);
      }
      const { port, pathname, search } = new URL(path);
      const fields = head.split('\r\n').filter((line, index) => index > 0 && !/^proxy-/i.test(line));
      const forward = (upstream) => {
        previous?.end();
        previous = { end: () => upstream.unpipe(client).destroy() };
        upstream.write(bytes([`${method} ${pathname}${search} HTTP/1.1`, ...fields, '', body].join('\r\n')));
        upstream.pipe(client);
      };
      reach(client, Number(port), forward, down);
    });
  };
  return asProxy(await listen(serve, { tls }), tls ? 'https' : 'http', { username, password }, passed);
}

/** A SOCKS5 proxy. With `drip`, it sends its part of the handshake a byte at a time. */
export async function socksProxy({ username = '', password = '', scheme = 'socks5h', drip = false } = {}) {
  const passed = [];
  const serve = async (client) => {
    const hear = async () => (await once(client, 'data'))[0];
    const say = async (...message) => {
      while (drip && message.length > 1) {
        client.write(Buffer.from(message.splice(0, 1)));
        await new Promise((resolve) => setTimeout(resolve, 2));
      }
      client.write(Buffer.from(message));
    };
    const method = username ? 2 : 0;
    if (!(await hear()).subarray(2).includes(method)) return client.end(Buffer.from([5, 255]));
    await say(5, method);
    if (username) {
      const expected = [username, password].flatMap((text) => [Buffer.byteLength(text), ...Buffer.from(text)]);
      if (!(await hear()).equals(Buffer.from([1, ...expected]))) return client.end(Buffer.from([1, 1]));
      await say(1, 0);
    }
    const request = await hear();
    const address = request.subarray(4, -2);
    const host = { 1: address.join('.'), 3: String(address.subarray(1)), 4: address.toString('hex') }[request[3]];
    const port = request.readUInt16BE(request.length - 2);
    passed.push({ method: 'SOCKS', target: `${host}:${port}` });
    const answer = (code) => say(5, code, 0, 1, 127, 0, 0, 1, 0, 0);
    const tunnel = (upstream) => answer(0).then(() => client.pipe(upstream).pipe(client));
    reach(client, port, tunnel, () => answer(5).then(() => client.end()));
  };
  const listener = await listen((client) => serve(client).catch(() => client.destroy()));
  return asProxy(listener, scheme, { username, password }, passed);
}
