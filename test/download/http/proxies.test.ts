import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { httpProxy, socksProxy } from '../../support/proxies.js';
import { closedPort, listen, rawServer, reply } from '../../support/raw-server.js';
import { ca, certificate } from '../../support/tls.js';
import { client, manualClock, PATIENT } from './client.js';

const login = { username: 'jö', password: 'hush:@/%' };
const tls = certificate();

describe.each([
  ['http', () => httpProxy(login)],
  ['https', () => httpProxy({ ...login, tls })],
  ['socks5', () => socksProxy({ ...login, scheme: 'socks5' })],
  ['socks5h', () => socksProxy({ ...login, drip: true })],
])('a proxy of scheme %s', (scheme, start) => {
  describe.each(['http', 'https'])('to an %s site', (protocol) => {
    const site = () => rawServer(({ body }) => reply(`ok${body}`), { tls: protocol === 'https' ? tls : undefined });

    test('carries requests on one connection, and keeps its credentials from the site', async () => {
      const [proxy, server] = await Promise.all([start(), site()]);
      const { text } = client({ ca, clock: manualClock() });
      const url = server.url('/a?b', 'site.test');
      expect(await text(url, { proxy: proxy.url })).toBe('ok');
      expect(await text(url, { proxy: proxy.url, method: 'POST', body: Buffer.from('!') })).toBe('ok!');
      const tunnel = `${scheme === 'socks5' ? '127.0.0.1' : 'site.test'}:${server.port}`;
      const forwarded = scheme.startsWith('http') && protocol === 'http';
      expect(proxy.passed.map(({ target }) => target)).toEqual(forwarded ? [url, url] : [tunnel]);
      expect(proxy.connections).toBe(1);
      expect(server.requests[0].path).toBe('/a?b');
      expect(server.requests[0].head).not.toMatch(/proxy/i);
    });

    test('is blamed for a wrong or missing password, even beside a connection that has the right one', async () => {
      const [proxy, server] = await Promise.all([start(), site()]);
      const { fetch, failure } = client({ ca });
      await fetch(server.url(), { proxy: proxy.url });
      for (const wrong of [proxy.url.replace('hush', 'hush2'), proxy.url.replace(/\/\/.*@/, '//')]) {
        const error = await failure(server.url(), { proxy: wrong });
        expect(error).toMatchObject({ code: 'proxy', message: expect.stringContaining('password') });
        expect(inspect(error)).not.toContain('hush');
      }
    });

    test('is not blamed for a site that is down', async () => {
      const { url: proxy } = await start();
      const error = await client({ ca }).failure(`${protocol}://site.test:${await closedPort()}/`, { proxy });
      expect(error).toMatchObject({ code: 'network' });
    });
  });

  test('is blamed when it is down, hangs up or speaks another protocol', async () => {
    const server = await rawServer(reply('ok'), { tls });
    const rude = await listen((socket) => socket.destroy());
    const foreign = await listen((socket) => socket.resume().write('220 mail\r\n'));
    for (const port of [await closedPort(), rude.port, foreign.port]) {
      const error = await client({ ca }).failure(server.url(), { proxy: `${scheme}://me:hush@127.0.0.1:${port}` });
      expect(error).toMatchObject({ code: 'proxy', retryable: true });
      expect(inspect(error)).not.toContain('hush');
    }
    expect(server.connections).toBe(0);
  });

  test("does not hide a site's bad certificate", async () => {
    const [proxy, server] = await Promise.all([start(), rawServer(reply('ok'), { tls: certificate(['other.test']) })]);
    expect(await client({ ca }).failure(server.url(), { proxy: proxy.url })).toMatchObject({ code: 'tls' });
  });

  test('is never asked for a private host', async () => {
    const [proxy, server] = await Promise.all([start(), rawServer(reply('ok'))]);
    const { failure } = client({ ca });
    for (const host of ['127.0.0.1', 'localhost', ...(scheme === 'socks5' ? ['site.test'] : [])]) {
      const error = await failure(server.url('/', host), { proxy: proxy.url }, { allowsPrivate: () => false });
      expect(error).toMatchObject({ code: 'private-address' });
    }
    expect(proxy.connections).toBe(0);
  });
});

test.each([httpProxy, socksProxy])('a proxy may itself be private, and need no password', async (start) => {
  const [proxy, server] = await Promise.all([start(), rawServer(reply('ok'))]);
  const url = server.url('/', 'site.test');
  expect(await client().text(url, { proxy: proxy.url }, { allowsPrivate: () => false })).toBe('ok');
});

test('a forwarding proxy that hangs up is blamed', async () => {
  const [proxy, server] = await Promise.all([rawServer('', { hangUp: true }), rawServer(reply('ok'))]);
  expect(await client().failure(server.url(), { proxy: proxy.url('') })).toMatchObject({ code: 'proxy' });
});

test('a proxy that hangs up on CONNECT is blamed unless it has just opened a tunnel', async () => {
  const server = await rawServer(reply('ok'), { tls });
  const proxy = await rawServer(({ path }) => (path.startsWith('up.') ? reply('') : ''), { hangUp: true });
  const clock = manualClock();
  const { failure } = client({ clock });
  const blamed = async (host) => (await failure(server.url('/', host), { proxy: proxy.url('') })).code;
  expect(await blamed('down.test')).toBe('proxy');
  await blamed('up.test');
  expect(await blamed('down.test')).toBe('network');
  clock.advance(60_000);
  expect(await blamed('down.test')).toBe('proxy');
});

test("a site's own 502 is a response", async () => {
  const [proxy, server] = await Promise.all([httpProxy(), rawServer(reply('', {}, 502))]);
  expect(await client().fetch(server.url(), { proxy: proxy.url })).toMatchObject({ status: 502 });
});

test('a proxy that refuses a tunnel, or whose certificate does not verify, is blamed', async () => {
  const server = await rawServer(reply('ok'), { tls });
  const { failure } = client();
  const refused = await failure(server.url(), { proxy: (await rawServer(reply('no', {}, 403))).url('') });
  expect(refused).toMatchObject({ code: 'proxy', message: expect.stringContaining('403') });
  const untrusted = await failure(server.url(), { proxy: (await httpProxy({ tls })).url });
  expect(untrusted).toMatchObject({ code: 'proxy', message: expect.stringContaining('caFile') });
});

test('a proxy that never greets is blamed at connectTimeout', async () => {
  const [mute, server] = await Promise.all([listen(() => {}), rawServer(reply('ok'))]);
  const clock = manualClock();
  const proxy = `socks5h://127.0.0.1:${mute.port}`;
  const failure = client({ clock, connectTimeout: 10 }).failure(server.url(), { proxy });
  await expect.poll(() => mute.connections, PATIENT).toBe(1);
  clock.advance(10);
  expect(await failure).toMatchObject({ code: 'proxy', message: expect.stringContaining('connectTimeout') });
});

test.each(['ftp://me:hush@proxy.test', 'me:hush@proxy.test'])(
  '%s is no proxy, and nothing goes direct',
  async (proxy) => {
    const server = await rawServer(reply('ok'));
    const error = await client().failure(server.url(), { proxy });
    expect(error).toMatchObject({ code: 'proxy', retryable: false });
    expect(inspect(error)).not.toContain('hush');
    expect(server.connections).toBe(0);
  },
);
