import { once } from 'node:events';
import { createServer, request as send } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { afterAll, expect, test } from 'vitest';
import { throwawayCertificate } from '../../../src/download/browser/certificate.js';
import { chromium, site } from './stage.js';

const identity = throwawayCertificate('shop.test');
const [plain, secure] = [await site(), await site(identity)];
const trusting = chromium({ ca: identity.cert });
const untrusting = chromium();
afterAll(() => Promise.all([trusting.transport.close(), untrusting.transport.close()]));

const script = `<body><script>fetch('/word').then((r) => r.text()).then((word) => document.body.append(word))</script>`;
for (const server of [plain, secure]) {
  server.at('/word', 'arrived');
  server.at('/', script);
}

const LOGIN = 'me:p%40ss';
const asked = [];
const portOf = async (server) => {
  afterAll(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
};
const join = (client, port) => {
  const far = connect(port, '127.0.0.1').on('error', () => client.destroy());
  client.on('error', () => {}).on('close', () => far.destroy());
  client.pipe(far).pipe(client);
};

const signedIn = ({ headers }) => headers['proxy-authorization'] === `Basic ${btoa('me:p@ss')}`;
const httpProxy = await portOf(
  createServer((request, response) => {
    if (!signedIn(request)) return void response.writeHead(407).end();
    const { port, pathname: path, hostname } = new URL(request.url);
    asked.push(hostname);
    const pass = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    send({ host: '127.0.0.1', port, path }, pass)
      .on('error', () => response.destroy())
      .end();
  }).on('connect', (request, client) => {
    if (!signedIn(request)) return void client.end('HTTP/1.1 407 Who\r\n\r\n');
    const [hostname, port] = request.url.split(':');
    asked.push(hostname);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    join(client, Number(port));
  }),
);

const socksProxy = await portOf(
  createTcpServer((client) => {
    const exchange = (reply, next) => client.once('data', next).write(Buffer.from(reply));
    client
      .on('error', () => {})
      .once('data', () =>
        exchange([5, 2], (login) => {
          if (login.toString('latin1') !== '\x01\x02me\x04p@ss') return client.end(Buffer.from([1, 1]));
          exchange([1, 0], (target) => {
            asked.push(target.subarray(5, -2).toString());
            client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
            join(client, target.readUInt16BE(target.length - 2));
          });
        }),
      );
  }),
);

test.each([
  ['http', httpProxy],
  ['socks5h', socksProxy],
])('pages load through a %s proxy with a password, which no error shows', async (scheme, port) => {
  for (const server of [plain, secure]) {
    asked.length = 0;
    const { text } = await trusting.fetch(server.url('/'), { proxy: `${scheme}://${LOGIN}@127.0.0.1:${port}` });
    expect(text).toContain('arrived</body>');
    expect(new Set(asked)).toEqual(new Set(['shop.test']));
    expect(server.hits('/').at(-1).headers['proxy-authorization']).toBeUndefined();

    const proxy = `${scheme}://me:hunter2@127.0.0.1:${port}`;
    const error = await trusting.fetch(server.url('/'), { proxy }).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'proxy', message: expect.stringContaining('refused the user name') });
    expect(error.message).not.toContain('hunter2');
  }
});

test('an extra authority is trusted for its own names alone', async () => {
  expect((await trusting.fetch(secure.url('/'))).text).toContain('arrived</body>');
  await expect(trusting.fetch(secure.url('/', 'other.test'))).rejects.toMatchObject({ code: 'tls' });
});

test('without it, Chromium refuses the certificate', async () => {
  const fault = { code: 'tls', retryable: false, message: expect.stringContaining('ERR_CERT_') };
  await expect(untrusting.fetch(secure.url('/unseen'))).rejects.toMatchObject(fault);
  expect(secure.hits('/unseen')).toEqual([]);
});
