import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startPracticeSite, usePracticeSite } from '../../src/practice/index.js';

const statusOf = async (url) => (await fetch(url)).status;

test('shares a running site and leaves it running', async () => {
  const site = await startPracticeSite({ storm: 1 });
  onTestFinished(site.close);
  await (await usePracticeSite(site.url)).close();
  expect(await statusOf(site.url)).toBe(503);
});

test('takes the port over when its holder leaves, and hands it on', async () => {
  const site = await startPracticeSite();
  const users = await Promise.all([usePracticeSite(site.url), usePracticeSite(`${site.url}/page/2`)]);
  for (const leaving of [site, users[0]]) {
    await leaving.close();
    expect(await vi.waitFor(() => statusOf(site.url), 30_000)).toBe(200);
  }
  await users[1].close();
  await expect(statusOf(site.url)).rejects.toThrow();
});

test('names a port that something else holds', async () => {
  const stranger = createServer((_, response) => response.end('hello')).listen(0, '127.0.0.1');
  onTestFinished(() => void stranger.close());
  await once(stranger, 'listening');
  const { port } = stranger.address();
  await expect(usePracticeSite(`http://127.0.0.1:${port}`)).rejects.toThrow(
    `Port ${port} is held by a program that is not`,
  );
  await expect(startPracticeSite({ port })).rejects.toThrow('another program holds it');
});

test('refuses what is not a loopback URL', async () => {
  await expect(usePracticeSite('bookshop')).rejects.toThrow('runs on this machine');
});
