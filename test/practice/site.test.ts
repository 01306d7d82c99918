import { gunzipSync, inflateSync } from 'node:zlib';
import { load } from 'cheerio';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { PRACTICE_LOGIN, practiceBook, startPracticeSite } from '../../src/practice/index.js';

let site: Awaited<ReturnType<typeof startPracticeSite>>;
beforeEach(async () => {
  site = await startPracticeSite();
});
afterEach(() => site.close());

const first = practiceBook(1);
const get = (path, headers = {}) => fetch(new URL(path, site.url), { headers, redirect: 'manual' });
const open = async (path, headers = {}) => load(await (await get(path, headers)).text());
const post = (path, body, headers = {}) =>
  fetch(site.url + path, { method: 'POST', body, headers, redirect: 'manual' });
const cookieOf = (response) => response.headers.get('set-cookie').split(';')[0];

async function linksFrom(start, headers = {}) {
  const links = [];
  for (let path = start; path; ) {
    const $ = await open(path, headers);
    links.push(
      ...$('article h3 a')
        .toArray()
        .map((link) => link.attribs.href),
    );
    path = $('li.next a').attr('href');
  }
  return links;
}

async function logIn(changes = {}) {
  const form = await get('/login');
  const csrf = load(await form.text())('[name=csrf]').val();
  return post('/login', new URLSearchParams({ csrf, ...PRACTICE_LOGIN, ...changes }), { cookie: cookieOf(form) });
}

async function sitemap() {
  const entries = [];
  for (const child of load(await (await get('/sitemap.xml')).text(), { xml: true })('loc')) {
    const $ = load(gunzipSync(await (await get(child.children[0].data)).arrayBuffer()).toString(), { xml: true });
    for (const url of $('url')) entries.push([$('loc', url).text(), $('lastmod', url).text()]);
  }
  return entries;
}

test('the list, the categories and the sitemaps each lead to all 300 books', async () => {
  const paths = site.books().map((book) => book.path);
  expect(new Set(site.books().map((book) => book.title)).size).toBe(300);
  expect(await linksFrom('/')).toEqual(paths);
  const categories = (await open('/'))('.categories a').toArray();
  const shelved = await Promise.all(categories.map((link) => linksFrom(link.attribs.href)));
  expect(shelved.flat().sort()).toEqual(paths.toSorted());
  expect((await sitemap()).map(([url]) => url)).toEqual(paths.map((path) => site.url + path));
});

test("a book's page says the same in its text, JSON-LD, microdata and OpenGraph", async () => {
  const $ = await open(first.path);
  expect([$('h1').text(), $('[property="og:title"]').attr('content')]).toEqual([first.title, first.title]);
  expect($('p.price_color').text()).toBe(`£${first.price}`);
  expect($('[itemprop=price]').attr('content')).toBe(first.price);
  expect(JSON.parse($('[type="application/ld+json"]').text())).toMatchObject({
    sku: first.sku,
    offers: { price: first.price },
  });
  expect($('#description').text().split(' ').length).toBeGreaterThan(100);
  expect(await (await get('/api/books/1/stock')).json()).toMatchObject({ stock: Number($('.stock').text()) });
  const png = Buffer.from(await (await get($('img.cover').attr('src'))).arrayBuffer());
  expect(inflateSync(png.subarray(png.indexOf('IDAT') + 4)).length).toBe(241 * 360);
});

test('robots.txt disallows a linked path and names the sitemap', async () => {
  expect(await (await get('/robots.txt')).text()).toMatch(
    new RegExp(`Disallow: /basket\n[^]*Sitemap: ${site.url}/sitemap.xml`),
  );
  expect((await open('/'))('a[href="/basket"]').length).toBe(1);
});

test('validators and lastmod change for a changed book alone', async () => {
  const paths = [first.path, practiceBook(2).path];
  const before = await Promise.all(paths.map((path) => get(path)));
  const listed = await sitemap();
  expect(before[0].headers.get('content-encoding')).toBe('gzip');
  site.set({ prices: { 1: '9.99' } });
  for (const [ask, header] of Object.entries({ 'if-none-match': 'etag', 'if-modified-since': 'last-modified' })) {
    const after = await Promise.all(
      paths.map((path, index) => get(path, { [ask]: before[index].headers.get(header) })),
    );
    expect(after.map((response) => response.status)).toEqual([200, 304]);
  }
  expect((await sitemap()).filter(([, at], index) => at !== listed[index][1]).map(([url]) => url)).toEqual([
    site.url + first.path,
  ]);
});

test.each([
  ['/api/books', (body) => body.hasNext && `/api/books?page=${body.page + 1}`],
  ['/api/cursor', (body) => body.nextCursor && `/api/cursor?cursor=${body.nextCursor}`],
  ['/api/linked', (_, headers) => /<([^>]+)>; rel="next"/.exec(headers.get('link'))?.[1]],
])('%s pages through every book', async (start, next) => {
  site.set({ books: 45, removed: [7] });
  const ids = [];
  for (let path = start; path; ) {
    const response = await get(path);
    const body = await response.json();
    ids.push(...(body.books ?? body).map((book) => book.id));
    path = next(body, response.headers);
  }
  expect(ids).toEqual(site.books().map((book) => book.id));
  expect(ids.length).toBe(44);
  expect((await get(practiceBook(7).path)).status).toBe(404);
});

test('a login needs its token and password, and lapses', async () => {
  expect((await logIn({ csrf: 'stale' })).status).toBe(403);
  expect((await logIn({ password: 'wrong' })).status).toBe(401);
  const headers = { cookie: cookieOf(await logIn()) };
  const offers = await linksFrom('/members', headers);
  expect(offers.length).toBe(60);
  expect((await open(offers[0], headers))('.member_price').text()).toMatch(/^£\d+\.\d\d$/);
  site.lapseLogins();
  expect((await get('/members', headers)).headers.get('location')).toBe('/login');

  site.set({ loginLasts: 1 });
  const brief = { cookie: cookieOf(await logIn()) };
  expect([(await get('/members', brief)).status, (await get('/members', brief)).status]).toEqual([200, 303]);
});

test('search finds titles and keeps the query as text', async () => {
  expect((await linksFrom('/search?q=café')).length).toBe(15);
  expect((await open('/search?q="><b>'))('[name=q]').val()).toBe('"><b>');
});

test.each([
  [{ repriced: 1 }, 'p.price_color', `£${(Number(first.price) + 1).toFixed(2)}`],
  [{ renameClass: { price_color: 'cost' } }, 'p.cost', `£${first.price}`],
  [{ renameClass: { price_color: 'cost' } }, '.price_color', ''],
  [{ hideStructuredData: true }, '[itemprop], script', ''],
  [{ hideDescriptions: true }, '#description p', 'Log in to view'],
  [{ loginWall: true }, 'h1', 'Log in to continue'],
  [{ loginWall: true, under: '/page/' }, 'h1', first.title],
  [{ challenge: true }, 'title', 'Just a moment...'],
  [{ rewriteDetail: (html, book) => html.replace('<h1', `<b>${book.sku}</b><h1`) }, 'b', first.sku],
])('%j changes %s, until a reset', async (changes, selector, text) => {
  const before = (await open(first.path)).html();
  site.set(changes);
  expect((await open(first.path))(selector).text()).toBe(text);
  site.reset();
  expect((await open(first.path)).html()).toBe(before);
});

test('lists can be cut and emptied', async () => {
  site.set({ lastPage: 2 });
  expect((await linksFrom('/')).length).toBe(40);
  site.set({ emptyList: true });
  expect(await linksFrom('/')).toEqual([]);
});

test('a storm spares robots.txt and blows over, and the log shows it', async () => {
  site.set({ storm: 2, retryAfter: 3 });
  expect((await get('/')).headers.get('retry-after')).toBe('3');
  for (const path of ['/robots.txt', '/?a', '/']) await get(path);
  expect(site.requests.map(({ path, status }) => `${status} ${path}`)).toEqual([
    '503 /',
    '200 /robots.txt',
    '503 /?a',
    '200 /',
  ]);
});

test('a seed fails the same requests each time', async () => {
  const statuses = async (seed) => {
    await site.close();
    site = await startPracticeSite({ errorRate: 0.5, seed });
    for (let count = 0; count < 20; count++) await get('/contact');
    return site.requests.map(({ status }) => status);
  };
  const once = await statuses(1);
  expect(await statuses(1)).toEqual(once);
  expect(await statuses(2)).not.toEqual(once);
});

test('latency waits on the clock', async () => {
  const waits = [];
  const after = (ms, action) => {
    waits.push(ms);
    queueMicrotask(action);
    return () => {};
  };
  await site.close();
  site = await startPracticeSite({ latency: '2m', clock: { now: Date.now, after } });
  await get('/');
  expect(waits).toEqual([120_000]);
});

test('a request hangs until it is released or the site closes', async () => {
  site.set({ hang: true });
  const released = get('/');
  await vi.waitUntil(() => site.requests.length === 1, 30_000);
  expect(site.requests[0].status).toBeUndefined();
  await post('/_practice', 'hang=false');
  expect((await released).status).toBe(200);

  site.set({ hang: true });
  const dropped = get('/').catch(() => 'dropped');
  await vi.waitUntil(() => site.requests.length === 2, 30_000);
  await site.close();
  expect(await dropped).toBe('dropped');
});

test('the control page takes JSON and its own form', async () => {
  const changed = await (await post('/_practice', '{"books": 5, "challenge": true, "prices": {"1": "2.00"}}')).json();
  expect(site.books().length).toBe(5);
  const form = (await open('/_practice', { accept: 'text/html' }))('form').serialize();
  expect(await (await post('/_practice', form)).json()).toEqual(changed);
  await post('/_practice/reset');
  expect(site.books().length).toBe(300);
});

test('a wrong change names its cause and changes nothing', async () => {
  expect(() => site.set({ books: 1, loginwall: true, latency: 5 })).toThrow(
    /Did you mean "loginWall".*latency: needs a unit/,
  );
  expect((await (await post('/_practice', '{books')).json()).error).toMatch('not valid JSON');
  expect((await post('/_practice', 'books=-1')).status).toBe(400);
  expect((await post('/_practice', 'books=1', { origin: 'http://other.test' })).status).toBe(403);
  expect(site.books().length).toBe(300);
});
