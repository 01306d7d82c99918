import { createHmac, hash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project } from '../support/project.js';
import { links, serve } from '../support/site.js';
import { spider } from '../support/spiders.js';

const everyByte = (dir) =>
  readdirSync(join(dir, 'data'), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'))
    .join('');

test('a middleware signs each try of each request, after cookies, and its edits are never stored', async () => {
  const signature = (path, cookie = '') =>
    createHmac('sha256', 'very-secret-key')
      .update(path + cookie)
      .digest('hex');
  const site = await serve({
    '*': ({ path, headers, query }) => {
      const bare = path.split('?')[0];
      if (headers['x-signature'] !== signature(bare, headers.cookie) || query.get('token') !== 'added-token')
        return { status: 403 };
      return bare === '/b' && site.paths().length === 2
        ? { status: 500 }
        : { body: links('/b'), headers: { 'set-cookie': 's=1' } };
    },
  });
  const sign = {
    name: 'sign',
    handle(request, next, { secret }) {
      const text = new URL(request.url).pathname + (request.headers.cookie ?? '');
      request.headers['X-Signature'] = createHmac('sha256', secret('KEY')).update(text).digest('hex');
      return next({ ...request, url: `${request.url}?token=added-token` });
    },
  };
  const here = project();
  const Signed = spider({ startUrls: [`${site.url}/a`], middlewares: [{ after: 'cookies', use: sign }] });
  expect(await here.crawl(Signed)).toMatchObject({
    exitCode: 2,
    pending: 1,
    reason: expect.stringContaining('KEY is not set'),
  });
  expect(await here.crawl(Signed, { env: { KEY: 'very-secret-key' } })).toMatchObject({
    exitCode: 0,
    pages: 2,
    failed: 0,
  });
  expect((await here.items()).map(({ path }) => path)).toEqual(['/a', '/b']);
  expect(everyByte(here.dir)).not.toMatch(new RegExp(`very-secret-key|added-token|${signature('/a')}`));
});

test('a middleware fetches a token on the side, from the same host, with one slot in all', async () => {
  const site = await serve({
    '/token': ({ nth }) => (nth === 1 ? { status: 502 } : { json: { token: 'abc' } }),
    '*': '',
  });
  let token;
  const bearer = {
    name: 'bearer',
    async handle(request, next, context) {
      token ??= context.fetch(`${site.url}/token`).then((response) => response.json().token);
      return next({ ...request, headers: { ...request.headers, authorization: await token } });
    },
  };
  const here = project();
  const startUrls = ['/a', '/b', '/c'].map((path) => site.url + path);
  const report = await here.crawl(spider({ startUrls, middlewares: [bearer] }), {
    settings: { concurrency: 1, hostConcurrency: 1, delay: '5ms' },
  });
  expect(report).toMatchObject({ exitCode: 0, pages: 3 });
  expect(site.hits('/c')[0].headers.authorization).toBe('abc');
  expect(await here.sql("SELECT status FROM fetches WHERE url LIKE '%/token' ORDER BY id")).toEqual([
    { status: 502 },
    { status: 200 },
  ]);
});

test('middlewares go where they are placed, and can answer, drop, defer or throw', async () => {
  const site = await serve({ '*': '' });
  const order = [];
  const note = (name) => ({
    name,
    handle(request, next) {
      if (request.url.endsWith('/plain')) order.push(name);
      return next();
    },
  });
  let deferred = false;
  const decide = {
    name: 'decide',
    handle({ url }, next, { respond, clock }) {
      if (url.endsWith('/canned'))
        return respond({ body: Buffer.from('<h1>canned</h1>'), headers: { 'content-type': 'text/html' } });
      if (url.endsWith('/dropped')) return { type: 'drop', kind: 'boring', message: 'not today' };
      if (url.endsWith('/thrown')) throw new Error('oops');
      if (url.endsWith('/forgot')) return undefined;
      if (!url.endsWith('/later') || deferred) return next();
      deferred = true;
      return { type: 'defer', reason: 'soon', until: clock.now() + 20 };
    },
  };
  const here = project();
  const startUrls = ['/plain', '/canned', '/dropped', '/thrown', '/forgot', '/later'].map((path) => site.url + path);
  const middlewares = [
    decide,
    { before: 'scope', use: note('first') },
    { replace: 'cookies', use: note('third') },
    { after: 'retry', use: note('second') },
    { remove: 'robots' },
  ];
  const report = await here.crawl(spider({ startUrls, middlewares }), { config: { middlewares: [note('fourth')] } });
  expect(order).toEqual(['first', 'second', 'third', 'fourth']);
  expect(site.requests.map(({ path }) => path)).toEqual(['/plain', '/later']);
  expect(await here.items()).toContainEqual({ path: '/canned', text: 'canned' });
  expect(report.counts).toMatchObject({ 'dropped.boring': 1, 'failed.middleware': 2 });
  expect(here.log.join('\n')).toMatch(/"decide" threw: it returned no outcome/);
});

test('every response is a snapshot under the hash of its URL and body, with no cookie in it', async () => {
  const site = await serve({
    '/': { body: links('/gone'), headers: { 'set-cookie': 'a=1', 'x-private': '1', 'content-language': 'de' } },
    '/gone': { status: 404, body: 'no' },
  });
  const here = project();
  await here.crawl(spider({ startUrls: [site.url] }));
  const load = (path, body) =>
    here.store((store) => store.snapshots.load(hash('sha256', `${site.url}${path}\0${body}`)));
  expect(await load('/gone', 'no')).toMatchObject({ status: 404, sha256: hash('sha256', 'no') });
  expect(Object.keys((await load('/', links('/gone'))).headers).sort()).toEqual([
    'content-language',
    'content-type',
    'date',
  ]);
});
