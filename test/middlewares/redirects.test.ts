import { request, secret } from 'spinneret';
import { describe, expect, test } from 'vitest';
import { project } from '../support/project.js';
import { links, redirect, serve } from '../support/site.js';
import { spider } from '../support/spiders.js';

async function visit(startUrls, options) {
  const here = project();
  const report = await here.crawl(spider({ startUrls }), options);
  const ends = await here.sql('SELECT layer, kind FROM failures WHERE request_id IS NOT NULL ORDER BY kind');
  return { report, ends, here, paths: (await here.items()).map(({ path }) => path).sort() };
}

describe('redirects', () => {
  test.each([
    ['/caf\xc3\xa9', '/caf%C3%A9'],
    ['/caf\xe9', '/caf%E9'],
    ['../up?x=1', '/up?x=1'],
  ])('Location: %s', async (location, path) => {
    const site = await serve({ '/a/b': redirect(location), '*': '' });
    expect((await visit([`${site.url}/a/b`])).paths).toEqual([path]);
  });

  test('two URLs that redirect to one fetch and handle it once', async () => {
    const site = await serve({
      '/a': redirect('/target'),
      '/b': redirect('/target', 301),
      '/c': redirect('/a'),
      '/target': links('/target', '/b'),
    });
    const { report } = await visit(['/a', '/b', '/c'].map((path) => site.url + path));
    expect(site.hits('/target')).toHaveLength(1);
    expect(report).toMatchObject({ pages: 1, pending: 0, failed: 0 });
  });

  test('a page that sets a cookie and redirects to itself is reached', async () => {
    const site = await serve({
      '/': ({ headers }) => (headers.cookie === 'ok=1' ? '' : redirect('/', 302, { 'set-cookie': 'ok=1' })),
    });
    expect((await visit([site.url])).paths).toEqual(['/']);
  });

  test('every page behind one shared gate is reached', async () => {
    const owed = [];
    const site = await serve({
      '/gate': () => redirect(owed.shift()),
      '*': ({ path, nth }) => (nth === 1 && owed.push(path) ? redirect('/gate') : ''),
    });
    const paths = ['/a', '/b', '/c', '/d', '/e'];
    const found = await visit(paths.map((path) => site.url + path));
    expect(found.paths).toEqual(paths);
    expect(found.report.counts['requests.duplicate'] ?? 0).toBe(0);
  });

  test('a hop to a disallowed path, out of scope or to file: is not fetched, and a loop fails after 20', async () => {
    const outside = await serve({ '*': '' }, '127.0.0.2');
    const site = await serve({
      '/robots.txt': 'User-agent: *\nDisallow: /private',
      '/a': redirect('/private'),
      '/b': redirect(outside.url),
      '/c': redirect('file:///etc/passwd'),
      '/d': redirect('http://[bad'),
      '/ping': redirect('/pong'),
      '/pong': redirect('/ping'),
    });
    const { ends } = await visit(['/a', '/b', '/c', '/d', '/ping'].map((path) => site.url + path));
    expect(ends.map(({ layer, kind }) => `${layer} ${kind}`)).toEqual([
      'request redirect',
      'request redirect',
      'drop robots',
      'drop scope',
      'drop scope',
    ]);
    expect([
      site.hits('/private').length,
      outside.requests.length,
      site.hits('/ping').length + site.hits('/pong').length,
    ]).toEqual([0, 0, 21]);
  });

  test.each([
    [301, 'GET', ''],
    [302, 'GET', ''],
    [303, 'GET', ''],
    [307, 'POST', 'a=1'],
    [308, 'POST', 'a=1'],
  ])('%i after a POST is a %s', async (status, method, body) => {
    const site = await serve({ '/form': redirect('/done', status), '/done': '' });
    await visit([request(`${site.url}/form`, { form: { a: 1 } })]);
    expect(site.hits('/done')).toMatchObject([{ method, body }]);
    expect('content-type' in site.hits('/done')[0].headers).toBe(method === 'POST');
  });

  test('credentials stay with their origin', async () => {
    const other = await serve({ '*': '' });
    const site = await serve({
      '/': redirect('/same'),
      '/same': redirect(`${other.url}/?k=__secret_KEY__`),
      '/post': redirect(other.url, 307),
    });
    const headers = { 'x-shop': secret('KEY'), cookie: 'a=1', 'x-api-key': 'k', 'x-plain': 'yes' };
    const starts = [
      request(site.url.replace('//', '//ann:pw@'), { headers }),
      request(`${site.url}/post`, { form: { key: secret('KEY') } }),
    ];
    const { ends } = await visit(starts, { env: { KEY: 'hunter2-hunter2' } });
    expect(site.hits('/same')[0].headers).toMatchObject({
      authorization: `Basic ${btoa('ann:pw')}`,
      'x-shop': 'hunter2-hunter2',
      cookie: 'a=1',
    });
    expect(other.paths()).toEqual(['/?k=__secret_KEY__']);
    expect(Object.keys(other.requests.at(-1).headers).filter((name) => /^(x-|cookie|auth)/.test(name))).toEqual([
      'x-plain',
    ]);
    expect(ends).toEqual([{ layer: 'request', kind: 'redirect' }]);
  });

  test('a meta refresh is followed, unless it is in noscript or a slow reload', async () => {
    const site = await serve({
      '/go': '<meta content="0; url=/there" http-equiv=refresh>',
      '/noscript': '<noscript><meta http-equiv=refresh content="0;url=/nojs"></noscript>',
      '/reload': '<meta http-equiv=refresh content=300>',
      '*': '',
    });
    expect((await visit(['/go', '/noscript', '/reload'].map((path) => site.url + path))).paths).toEqual([
      '/noscript',
      '/reload',
      '/there',
    ]);
  });
});

describe('scope', () => {
  const resolver = async () => [{ address: '127.0.0.1', family: 4 }];
  const hosts = (site) => [...new Set(site.requests.map(({ headers }) => headers.host.split(':')[0]))].sort();

  test('is the sites that the run started from, or allowedDomains, in any spelling of a name', async () => {
    const names = ['shop.co.uk', 'a_b.shop.co.uk', 'notshop.co.uk', 'other.co.uk', 'bücher.test', 'xn--bcher-kva.test'];
    const site = await serve({ '*': () => links(...names.map((name) => `http://${name}:${site.port}/`)) });
    const options = { resolver, settings: { allowPrivate: ['*'] } };
    await project().crawl(spider({ startUrls: [`http://www.shop.co.uk:${site.port}/`] }), options);
    expect(hosts(site)).toEqual(['a_b.shop.co.uk', 'shop.co.uk', 'www.shop.co.uk']);
    site.requests.length = 0;
    await project().crawl(
      spider({ startUrls: [`http://bücher.test:${site.port}/`], allowedDomains: ['BÜCHER.test'] }),
      options,
    );
    expect([hosts(site), site.paths()]).toEqual([['xn--bcher-kva.test'], ['/']]);
  });

  test('refuses a private address that a site links or redirects to, unless the spider names the host', async () => {
    const inner = await serve({ '*': '' });
    const site = await serve({
      '/': links(
        '/hop',
        `http://evil.shop.test:${inner.port}/`,
        `${inner.url}/literal`,
        `http://localhost:${inner.port}/`,
      ),
      '/hop': redirect(`${inner.url}/hop`),
    });
    const { report } = await visit([`http://shop.test:${site.port}/`], { resolver, settings: { scope: 'any' } });
    expect(inner.requests).toEqual([]);
    expect(report).toMatchObject({ status: 'finished', pages: 1, counts: { 'dropped.scope': 4 } });
  });

  test("refuses a private start URL from a caller's arguments, unless the operator allows it", async () => {
    const site = await serve({ '*': '' });
    const options = { args: { url: site.url }, untrustedArgs: true };
    expect((await visit([site.url], options)).report.exitCode).toBe(1);
    expect(site.requests).toEqual([]);
    expect((await visit([site.url], { ...options, settings: { allowPrivate: ['127.0.0.1'] } })).paths).toEqual(['/']);
  });
});

describe('cookies', () => {
  test('that a browser would ignore are ignored, and the page is kept', async () => {
    const setCookie = [
      'flag',
      'foreign=1; Domain=other.test',
      'suffix=1; Domain=co.uk',
      'good=1; Domain=shop.co.uk',
      'old=1; Max-Age=0',
      'deep=1; Path=/deep',
    ];
    const site = await serve({ '/': { body: links('/next'), headers: { 'set-cookie': setCookie } }, '/next': '' });
    const { paths } = await visit([`http://www.shop.co.uk:${site.port}/`], {
      resolver: async () => [{ address: '127.0.0.1', family: 4 }],
    });
    expect([paths, site.hits('/next')[0].headers.cookie]).toEqual([['/', '/next'], 'good=1']);
  });

  test('survive a resume, each in its session, and end with the run', async () => {
    const site = await serve({
      '/in': ({ query }) => ({ body: links('/me'), headers: { 'set-cookie': `user=${query.get('as')}` } }),
      '/me': '',
    });
    const here = project();
    const Users = spider({
      startUrls: ['ann', 'bob'].map((name) => request(`${site.url}/in?as=${name}`, { session: name })),
    });
    await here.crawl(Users, { settings: { maxPages: 2, hostConcurrency: 1 } });
    expect(site.hits('/me')).toEqual([]);
    await here.crawl(Users);
    expect(
      site
        .hits('/me')
        .map(({ headers }) => headers.cookie)
        .sort(),
    ).toEqual(['user=ann', 'user=bob']);
    expect(
      JSON.stringify([await here.sql('SELECT * FROM memos'), await here.sql('SELECT headers FROM fetches')]),
    ).not.toContain('user=');
  });
});

describe('conditional requests', () => {
  const modified = 'Wed, 04 Mar 2026 10:15:00 GMT';

  test('a 304 hands the stored body to the callback, so links are followed and items seen', async () => {
    const site = await serve({
      '/': ({ headers }) =>
        headers['if-none-match'] === 'W/"v1"'
          ? { status: 304 }
          : { body: `<h1>é</h1>${links('/b')}`, headers: { etag: 'W/"v1"' } },
      '/b': ({ headers }) =>
        headers['if-modified-since'] === modified
          ? { status: 304 }
          : { body: '', headers: { 'last-modified': modified } },
    });
    const { here } = await visit([site.url]);
    for (const _ of [2, 3]) {
      const report = await here.crawl(spider({ startUrls: [site.url] }));
      expect(report).toMatchObject({
        items: { unchanged: 2, gone: 0 },
        counts: { 'status.304': 2, 'pages.notModified': 2 },
      });
    }
    expect(await here.sql("SELECT count(*) AS n FROM snapshots WHERE url NOT LIKE '%robots.txt'")).toEqual([{ n: 2 }]);
  });

  test.each([
    [
      'its body is gone',
      (here) => here.store(({ db }) => db.run('UPDATE snapshots SET body = NULL, pruned_at = 1')),
      {},
    ],
    ['a header that Vary names has changed', () => {}, { headers: { 'accept-language': 'de' } }],
  ])('no validator is sent when %s, and the page is stored whole again', async (_, change, settings) => {
    const site = await serve({
      '/': { body: 'page', headers: { etag: '"v1"', vary: 'Accept-Encoding, Accept-Language' } },
    });
    const { here } = await visit([site.url]);
    await change(here);
    await here.crawl(spider({ startUrls: [site.url] }), { settings });
    expect(site.hits('/').map(({ headers }) => headers['if-none-match'])).toEqual([undefined, undefined]);
    const [{ snapshot_id }] = await here.sql('SELECT snapshot_id FROM items');
    expect(String((await here.store((store) => store.snapshots.load(snapshot_id))).body)).toBe('page');
  });

  test('a 304 for another strong ETag is not believed', async () => {
    const site = await serve({
      '/': ({ headers, nth }) => ({
        status: headers['if-none-match'] ? 304 : 200,
        body: `<h1>${nth}</h1>`,
        headers: { etag: `"${nth}"` },
      }),
    });
    const { here } = await visit([site.url]);
    await here.crawl(spider({ startUrls: [site.url] }));
    expect(await here.items()).toEqual([{ path: '/', text: '3' }]);
  });
});
