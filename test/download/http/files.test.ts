import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { sha256 } from '../../../src/core/snapshot.js';
import { bytes, rawServer, reply } from '../../support/raw-server.js';
import { client, PATIENT } from './client.js';

function folder() {
  const path = mkdtempSync(join(tmpdir(), 'spinneret-files-'));
  onTestFinished(() => rmSync(path, { recursive: true }));
  return path;
}

const content = Buffer.alloc(3e6, 'seven b');

test.each([
  ['plain', content, {}],
  ['zipped', gzipSync(content), { 'Content-Encoding': 'gzip' }],
])('a %s body larger than maxBytes goes to disk under its hash, once', async (_, body, headers) => {
  const server = await rawServer(reply(body, { 'Content-Type': 'application/PDF; x=y', ...headers }));
  const saveTo = join(folder(), 'new');
  const { text } = client({ maxBytes: 10, maxFileBytes: content.length });
  const hash = sha256(content);
  const receipt = { path: `${hash.slice(0, 2)}/${hash}.pdf`, sha256: hash, size: content.length };
  for (let count = 0; count < 2; count++) expect(JSON.parse(await text(server.url(), { saveTo }))).toEqual(receipt);
  expect(readFileSync(join(saveTo, receipt.path)).equals(content)).toBe(true);
  expect(readdirSync(saveTo, { recursive: true })).toHaveLength(2);
  expect(server.connections).toBe(1);
});

test.each([
  ['/a.php', 'image/jpeg', 'jpg'],
  ['/a.TAR?x=.exe', 'application/octet-stream', 'tar'],
  ['/a.exe', 'application/octet-stream', 'bin'],
  ['/a.%2F..%2Fb', '../../c', 'bin'],
  ['/a', 'text/plain', 'txt'],
])('%s served as %s ends in .%s', async (path, type, extension) => {
  const server = await rawServer(reply('', { 'Content-Type': type }));
  const receipt = JSON.parse(await client().text(server.url(path), { saveTo: folder() }));
  expect(receipt.path).toBe(`e3/${sha256('')}.${extension}`);
});

test('an error page stays in memory', async () => {
  const saveTo = folder();
  expect(await client().text((await rawServer(reply('gone', {}, 404))).url(), { saveTo })).toBe('gone');
  expect(readdirSync(saveTo)).toEqual([]);
});

test.each([
  ['cut short', reply(content).subarray(0, 500_000), /after \d+ of/],
  ['too large', bytes('HTTP/1.1 200 OK\r\n\r\n', content, 'x'), /maxFileBytes/],
  ['too large once unzipped', reply(gzipSync(bytes(content, 'x')), { 'Content-Encoding': 'gzip' }), /maxFileBytes/],
])('a file that is %s leaves nothing', async (_, response, message) => {
  const server = await rawServer(response, { hangUp: true });
  const saveTo = folder();
  const error = await client({ maxFileBytes: content.length }).failure(server.url(), { saveTo });
  expect(error).toMatchObject({ name: 'FetchError', message: expect.stringMatching(message) });
  expect(readdirSync(saveTo)).toEqual([]);
});

test('an abort leaves nothing', async () => {
  const server = await rawServer('HTTP/1.1 200 OK\r\n\r\nhalf');
  const saveTo = folder();
  const stop = new AbortController();
  const failure = client().failure(server.url(), { saveTo }, { signal: stop.signal });
  await expect.poll(() => readdirSync(saveTo), PATIENT).toHaveLength(1);
  stop.abort('stopped');
  expect(await failure).toBe('stopped');
  expect(readdirSync(saveTo)).toEqual([]);
});

test('a fault of the disk is not blamed on the site', async () => {
  const saveTo = join(folder(), 'file');
  writeFileSync(saveTo, '');
  const error = await client().failure((await rawServer(reply(content))).url(), { saveTo });
  expect(error).toMatchObject({ name: 'OperationalError', message: expect.stringContaining(saveTo) });
});
