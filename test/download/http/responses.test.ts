import { describe, expect, test } from 'vitest';
import { rawServer, reply } from '../../support/raw-server.js';
import { ca, certificate } from '../../support/tls.js';
import { client } from './client.js';

const OK = 'HTTP/1.1 200 OK\r\n';
const PAGE = 'Content-Length: 4\r\n\r\npage';
const CHUNKED = `${OK}Transfer-Encoding: chunked\r\n\r\n`;

async function twice(response, request = {}) {
  const server = await rawServer(response);
  const { fetch } = client();
  await fetch(server.url(), request);
  const fetched = await fetch(server.url(), request);
  return { ...fetched, text: String(fetched.body), connections: server.connections };
}

describe('a sound response leaves its connection for the next', () => {
  test.each([
    ['a length', OK + PAGE, 200, 'page'],
    ['chunks, extensions and trailers', `${CHUNKED}1;a=b\r\np\r\n003 \r\nage\r\n0\r\nX: y\r\n\r\n`, 200, 'page'],
    [
      'interim responses',
      `HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: x\r\n\r\n${OK}${PAGE}`,
      200,
      'page',
    ],
    ['HTTP/1.0 with keep-alive', `HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n${PAGE}`, 200, 'page'],
    ['no reason phrase', `HTTP/1.1 404\r\n${PAGE}`, 404, 'page'],
    ['a 204', 'HTTP/1.1 204 No Content\r\n\r\n', 204, ''],
    ['a 304 that describes a body', 'HTTP/1.1 304 X\r\nContent-Encoding: gzip\r\nContent-Length: 9\r\n\r\n', 304, ''],
  ])('%s', async (_, response, status, text) => {
    const fetched = await twice(response);
    expect(fetched).toMatchObject({ status, text, connections: 1 });
    expect(fetched.headers.link).toBeUndefined();
  });

  test('an answer to HEAD, whatever size it declares', async () => {
    const fetched = await twice(`${OK}Content-Length: 99999999999\r\n\r\n`, { method: 'HEAD' });
    expect(fetched).toMatchObject({ text: '', connections: 1 });
  });
});

describe('an odd response gives the page, and its connection is not used again', () => {
  test.each([
    ['bare LF', 'HTTP/1.1 200 OK\nX: y\nContent-Length: 4\n\npage', { x: 'y' }],
    ['a folded header', `${OK}X: a\r\n \t b\r\n${PAGE}`, { x: 'a b' }],
    ['byte 01 in a value', `${OK}X: a\x01b\r\n${PAGE}`, { x: 'a\x01b' }],
    ['NUL and CR in a value', `${OK}X: a\0b\rc\r\n${PAGE}`, { x: 'a b c' }],
    ['a 20 KB header', `${OK}X: ${'y'.repeat(20_000)}\r\n${PAGE}`, { x: 'y'.repeat(20_000) }],
    ['the same length twice', `${OK}Content-Length: 4\r\n${PAGE}`, { 'content-length': '4' }],
    ['a space in a name', `${OK}Bad Name: 1\r\nX: y\r\n${PAGE}`, { x: 'y' }],
    ['a space before the colon', `${OK}X : y\r\n${PAGE}`, { x: 'y' }],
    ['a line with no colon', `${OK}junk\r\n${PAGE}`, {}],
    ['a blank line first', `\r\n${OK}${PAGE}`, {}],
    ['a BOM first', `\xef\xbb\xbf${OK}${PAGE}`, {}],
    ['a sloppy status line', `http/1.1  200\r\n${PAGE}`, {}],
    ['chunks and a length', `${OK}Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npage\r\n0\r\n\r\n`, {}],
    ['chunks with bare LF', `${CHUNKED}4\npage\n0\n\n`, {}],
    ['a second response after it', `${OK}${PAGE}${reply('forged')}`, {}],
    ['Connection: close', `${OK}Connection: close\r\n${PAGE}`, {}],
    ['HTTP/1.0', `HTTP/1.0 200 OK\r\n${PAGE}`, {}],
  ])('%s', async (_, response, headers) => {
    expect(await twice(response)).toMatchObject({ status: 200, text: 'page', headers, connections: 2 });
  });

  test('a 204 that declares a body', async () => {
    expect(await twice('HTTP/1.1 204 X\r\nContent-Length: 4\r\n\r\n')).toMatchObject({ text: '', connections: 2 });
  });
});

test.each([
  ['no length', `${OK}\r\npage`],
  ['a length that is no number', `${OK}Content-Length: -1\r\n\r\npage`],
  ['a last chunk with no blank line', `${CHUNKED}4\r\npage\r\n0\r\n`],
])('the close ends a body with %s', async (_, response) => {
  const server = await rawServer(response, { hangUp: true });
  expect(await client().text(server.url())).toBe('page');
});

test.each([
  ['nothing', '', 'network', /without answering/],
  ['half a head', `${OK}X: y`, 'network', /middle of the headers/],
  ['too few bytes', `${OK}Content-Length: 9\r\n\r\npage`, 'network', /after 4 of 9 bytes/],
  ['no last chunk', `${CHUNKED}4\r\npage\r\n`, 'network', /before the last chunk/],
  ['a bad chunk size', `${CHUNKED}0x4\r\npage\r\n0\r\n\r\n`, 'network', /chunked/],
  ['a chunk that overruns', `${CHUNKED}2\r\npage\r\n0\r\n\r\n`, 'network', /chunked/],
  ['another protocol', 'SSH-2.0-Server\r\n', 'network', /other than HTTP/],
  ['two lengths', `${OK}Content-Length: 2\r\n${PAGE}`, 'invalid', /two different Content-Length/],
  ['two locations', `${OK}Location: /a\r\nLocation: /b\r\n${PAGE}`, 'invalid', /two different Location/],
  ['a huge head', `${OK}X: ${'y'.repeat(300_000)}\r\n${PAGE}`, 'invalid', /256 KiB/],
  ['endless interim responses', 'HTTP/1.1 102 Wait\r\n\r\n'.repeat(20_000), 'invalid', /256 KiB/],
  ['an upgrade', 'HTTP/1.1 101 Switching\r\n\r\n', 'invalid', /another protocol/],
])('%s is a failure, never half a page', async (_, response, code, message) => {
  const server = await rawServer(response, { hangUp: true });
  const error = await client().failure(server.url('/?token=hush'));
  expect(error).toMatchObject({ name: 'FetchError', code, retryable: code === 'network' });
  expect(error.message).toMatch(message);
  expect(error.message).not.toContain('hush');
});

test('a reset does not pass for the end of a body with no length, even when it comes with the last bytes', async () => {
  const server = await rawServer(({ socket }) => {
    socket.write(`${OK}\r\nhalf`);
    socket.resetAndDestroy();
  });
  expect(await client().failure(server.url())).toMatchObject({ code: 'network' });
});

test('the close of a TLS connection ends a body with no length', async () => {
  const server = await rawServer(`${OK}\r\npage`, { hangUp: true, tls: certificate() });
  expect(await client({ ca }).text(server.url())).toBe('page');
});

test('a redirect counts though its body is broken', async () => {
  const server = await rawServer('HTTP/1.1 302 X\r\nLocation: /a\r\nContent-Length: 9\r\n\r\nx', { hangUp: true });
  expect(await client().fetch(server.url())).toMatchObject({ status: 302, headers: { location: '/a' } });
});

test('headers are joined and keep their bytes, and cookies stay apart', async () => {
  const fields = 'A: 1\r\na: 2\r\nSet-Cookie: x=1, y\r\nSet-Cookie: z=2\r\nConstructor: c\r\n__proto__: p\r\n';
  const { headers, setCookies, wireBytes, latency } = await twice(
    `${OK}${fields}${'Location: /\xc3\xa0\r\n'.repeat(2)}${PAGE}`,
  );
  expect(headers).toEqual({ a: '1, 2', constructor: 'c', location: '/\xc3\xa0', 'content-length': '4' });
  expect(setCookies).toEqual(['x=1, y', 'z=2']);
  expect(wireBytes).toBe(4);
  expect(latency).toBeGreaterThan(0);
});

test('a body in thousands of chunks keeps its order', async () => {
  const text = Array.from({ length: 2000 }, (_, index) => index).join();
  expect((await twice(`${CHUNKED}${text.replace(/./g, '1\r\n$&\r\n')}0\r\n\r\n`)).text).toBe(text);
});
