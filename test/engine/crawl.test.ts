import { defineItem, money, request, Spider, z } from 'spinneret';
import { describe, expect, test } from 'vitest';
import { project } from '../support/project.js';
import { links, serve } from '../support/site.js';
import { Page, spider } from '../support/spiders.js';

const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe('a crawl', () => {
  test('builds an item from a list, a detail page and a JSON endpoint, and remembers all three', async () => {
    const site = await serve({
      '/': '<li><a href="/p/1">Lamp</a><b>lighting</b></li>',
      '/p/1': '<p class=cost>£12.50</p>',
      '/api/1': { json: { stock: 3 } },
    });
    const schema = z.object({ name: z.string(), group: z.string(), price: money(), stock: z.int() });
    const Product = defineItem({ name: 'product', key: ['name'], schema });
    class Shop extends Spider {
      startUrls = [site.url];
      items = [Product];
      *parse(response) {
        for (const row of response.css('li')) {
          yield response.follow(row.css('a'), this.detail, {
            data: { name: row.css('a').text(), group: row.css('b').text() },
          });
        }
      }
      async detail(response, data) {
        return response.follow('/api/1', this.stock, {
          data: { ...data, price: response.css(['.price', '.cost']).text() },
        });
      }
      stock(response, data) {
        return [Product({ ...data, ...response.json() })];
      }
    }
    const here = project();
    const report = await here.crawl(Shop);
    expect(report).toMatchObject({ exitCode: 0, pages: 3, counts: { 'selector.fallback:.price': 1 } });
    expect(
      await here.sql('SELECT name, "group", price, price_currency, stock, _source_url, _first_run FROM product'),
    ).toEqual([
      {
        name: 'Lamp',
        group: 'lighting',
        price: 12.5,
        price_currency: 'GBP',
        stock: 3,
        _source_url: `${site.url}/api/1`,
        _first_run: 1,
      },
    ]);
    expect((await here.items())[0].price).toEqual({ amount: '12.50', currency: 'GBP' });
    const [{ lineage, snapshot_id }] = await here.sql('SELECT lineage, snapshot_id FROM items');
    const urls = await here.store((store) =>
      Promise.all([...JSON.parse(lineage), snapshot_id].map(async (id) => (await store.snapshots.load(id)).url)),
    );
    expect(urls).toEqual([`${site.url}/`, `${site.url}/p/1`, `${site.url}/api/1`]);
  });

  test('hands an allowed 404 to the callback, and counts it as no failure', async () => {
    const site = await serve({});
    const here = project();
    const report = await here.crawl(
      spider({
        startUrls: [request(`${site.url}/shop`, { allowStatus: [404] })],
        parse: ({ status }) => ({ closed: status === 404 }),
      }),
    );
    expect(report).toMatchObject({ exitCode: 0, failed: 0 });
    expect(await here.items()).toEqual([{ closed: true }]);
  });

  test('tells onError of each request that never reached its callback, and keeps what it yields', async () => {
    const site = await serve({
      '/robots.txt': 'User-agent: *\nDisallow: /private',
      '/': '',
      '/down': { status: 500 },
      '/cut': ({ outgoing }) => void outgoing.destroy(),
    });
    const here = project();
    await here.crawl(
      spider({
        startUrls: [site.url],
        parse(response) {
          const targets = ['/gone', '/gone', '/down', '/cut', '/private', 'http://elsewhere.test/'];
          return targets.map((to) => response.follow(to, this.parse, { data: { to }, onError: this.lost }));
        },
        lost: ({ kind, response }, { to }) => ({ to, kind, status: response?.status ?? null }),
      }),
    );
    expect((await here.items()).sort((a, b) => a.to.localeCompare(b.to))).toEqual([
      { to: '/cut', kind: 'network', status: null },
      { to: '/down', kind: 'status', status: 500 },
      { to: '/gone', kind: 'status', status: 404 },
      { to: '/private', kind: 'robots', status: null },
      { to: 'http://elsewhere.test/', kind: 'scope', status: null },
    ]);
  });

  test('discards the output of a callback that throws, keeps its snapshot, and goes on', async () => {
    const site = await serve({
      '/': links('/bad', '/good'),
      '/bad': `<h1>evidence</h1>${links('/never')}`,
      '/good': '',
    });
    const here = project();
    const report = await here.crawl(
      spider({
        startUrls: [site.url],
        *parse(response) {
          yield Page({ path: response.url });
          yield* response.followAll('a');
          if (response.url.endsWith('/bad')) throw new TypeError('no price');
        },
      }),
    );
    expect(site.paths().sort()).toEqual(['/', '/bad', '/good']);
    expect(report.items.valid).toBe(2);
    const [failure] = await here.sql('SELECT * FROM failures');
    expect(failure).toMatchObject({
      layer: 'parse',
      kind: 'TypeError',
      message: 'no price',
      callback: 'parse',
      url: `${site.url}/bad`,
    });
    expect(failure.stack.split('\n')[0]).toContain('crawl.test.ts');
    expect(String((await here.store((store) => store.snapshots.load(failure.snapshot_id))).body)).toContain('evidence');
  });

  test('discards what a callback yields after its time limit', async () => {
    const site = await serve({ '*': '' });
    const here = project();
    let resume;
    const late = new Promise((resolve) => {
      resume = resolve;
    });
    const Slow = spider({
      startUrls: [`${site.url}/slow`],
      on: { failure: () => resume() },
      async *parse(response) {
        yield { early: true };
        await late;
        yield { late: true };
        yield response.follow('/after');
      },
    });
    await here.crawl(Slow, { settings: { callbackTimeout: '30ms' } });
    expect(await here.items()).toEqual([]);
    expect(await here.sql('SELECT kind FROM failures')).toEqual([{ kind: 'CallbackTimeout' }]);
    expect(site.paths()).toEqual(['/slow']);
  });

  test.each([
    ['a closure', (response) => response.follow('/x', () => {}), /one of the spider's methods.*\{ data \}/],
    [
      'an unknown option',
      (response) => response.follow('/x', undefined, { meta: {} }),
      /"meta" is not an option.*"data"/,
    ],
    [
      'data that is not JSON',
      (response) => response.follow('/x', undefined, { data: { at: new Date() } }),
      /data\.at is a Date/,
    ],
    ['a relative URL', () => request('/x'), /absolute URL.*response\.follow/],
    [
      'a header with a line break',
      (response) => response.follow('/x', undefined, { headers: { a: 'b\r\nc: d' } }),
      /header "a"/,
    ],
    ['two bodies', (response) => response.follow('/x', undefined, { json: {}, form: {} }), /only one of/],
    [
      'a wrong render step',
      (response) => response.follow('/x', undefined, { render: { steps: [{ tap: 'a' }] } }),
      /render\.steps\.0/,
    ],
    ['a body that is not JSON', (response) => response.json(), /JSON/],
    ['a string', () => ['/x'], /yield response\.follow/],
    ['an item type', () => [Page], /Call it: yield page/],
    ['too many outputs', () => range(11, (n) => ({ n })), /maxOutputs \(10\)/],
  ])('refuses %s with the fix', async (_, parse, message) => {
    const site = await serve({ '/': '' });
    const here = project();
    const report = await here.crawl(spider({ startUrls: [site.url], parse }), { settings: { maxOutputs: 10 } });
    expect((await here.sql('SELECT message FROM failures'))[0].message).toMatch(message);
    expect(report.counts['callbacks.threw']).toBe(1);
  });

  test('dedupes by what is asked for, and counts duplicates that carry other data', async () => {
    const site = await serve({ '*': '' });
    const report = await project().crawl(
      spider({
        startUrls: [site.url],
        parse: (response) => [
          ...['/a?x=1&y=2', '/a?y=2&x=1', '/a?x=1&y=2&utm_source=z#top', '/b?v=%E9', '/b?v=%E8', '/Ab', '/ab'].map(
            (to) => response.follow(to, 'leaf'),
          ),
          response.follow('/ab', 'leaf', { method: 'GET', render: false, priority: 0, data: { other: 1 } }),
          response.follow('/ab', 'other'),
          response.follow('/ab', 'leaf', { dedupeKey: 'again' }),
          response.follow('/ab', 'leaf', { dedupe: false }),
          ...[{ a: 1, b: 2 }, { b: 2, a: 1 }, { a: 2 }].map((json) => response.follow('/post', 'leaf', { json })),
          ...[undefined, 'mailto:a@b.test', 'http://[bad', `/${'x'.repeat(9000)}`].map((to) =>
            response.follow(to, 'leaf'),
          ),
        ],
        leaf() {},
        other() {},
      }),
    );
    expect(site.paths().sort()).toEqual([
      '/',
      '/Ab',
      '/a?x=1&y=2',
      '/ab',
      '/ab',
      '/ab',
      '/ab',
      '/b?v=%E8',
      '/b?v=%E9',
      '/post',
      '/post',
    ]);
    expect(report.counts).toMatchObject({
      'requests.duplicate': 4,
      'requests.duplicateWithOtherData': 1,
      'skipped.missing': 1,
      'skipped.not-http': 1,
      'skipped.invalid': 1,
      'skipped.too-long': 1,
    });
  });

  test('takes the highest priority first, also from beyond what memory holds', async () => {
    const site = await serve({ '*': '' });
    const priority = (n) => (n * 7919) % 5;
    await project().crawl(
      spider({
        startUrls: [site.url],
        parse: (response) => range(700, (n) => response.follow(`/${n}`, 'leaf', { priority: priority(n) })),
        leaf() {},
      }),
      { settings: { hostConcurrency: 1 } },
    );
    const expected = range(700, (n) => n).sort((a, b) => priority(b) - priority(a) || a - b);
    expect(site.paths().slice(1)).toEqual(expected.map((n) => `/${n}`));
  });

  test('stops following at maxDepth', async () => {
    const site = await serve({ '*': ({ path }) => links(`/${Number(path.slice(1)) + 1}`) });
    const report = await project().crawl(spider({ startUrls: [`${site.url}/0`] }), { settings: { maxDepth: 2 } });
    expect(site.paths()).toEqual(['/0', '/1', '/2']);
    expect(report.counts['dropped.depth']).toBe(1);
  });

  test('fetches a page that was too deep by one way when it turns up by a shorter one', async () => {
    let told;
    const lost = [];
    const tooDeep = new Promise((resolve) => {
      told = resolve;
    });
    const site = await serve({
      '/a': links('/b'),
      '/b': links('/c', '/a'),
      '/late': () => tooDeep.then(() => links('/c')),
      '/c': '',
    });
    const parse = (response) => response.followAll('a', undefined, { onError: 'lost' });
    const startUrls = [`${site.url}/a`, `${site.url}/late`];
    await project().crawl(spider({ startUrls, parse, lost: ({ request }) => told(lost.push(request.url)) }), {
      settings: { maxDepth: 1 },
    });
    expect([site.hits('/c').length, lost]).toEqual([1, [`${site.url}/c`]]);
  });

  test('does not make a fast host wait behind a slow one', async () => {
    let release;
    const held = new Promise((resolve) => {
      release = resolve;
    });
    const slow = await serve({ '*': () => held.then(() => '') });
    const stopping = new AbortController();
    const fast = await serve({
      '/': () => {
        stopping.abort();
        release();
        return '';
      },
    });
    const startUrls = [...range(1000, (n) => `${slow.url}/${n}`), fast.url];
    await project().crawl(spider({ startUrls }), {
      signal: stopping.signal,
      settings: { hostConcurrency: 2, concurrency: 4 },
    });
    expect(fast.paths()).toEqual(['/']);
    expect(slow.paths().length).toBeLessThanOrEqual(2);
  });

  test('pulls an endless start() only as far as it needs', async () => {
    const site = await serve({ '*': '' });
    let pulled = 0;
    const Endless = spider({
      *start() {
        for (;;) yield `${site.url}/${pulled++}`;
      },
    });
    const report = await project().crawl(Endless, { settings: { maxPages: 5 } });
    expect(report).toMatchObject({ status: 'paused', pages: 5, exitCode: 0 });
    expect(pulled).toBeLessThanOrEqual(11_000);
  });

  test('fetches no further ahead of a slow pipeline than its concurrency allows', async () => {
    const site = await serve({ '*': '' });
    let [processed, ahead] = [0, 0];
    const slow = {
      name: 'slow',
      async process() {
        await new Promise((resolve) => setTimeout(resolve, 20));
        ahead = Math.max(ahead, site.paths().length - processed++);
      },
    };
    const startUrls = range(100, (n) => `${site.url}/${n}`);
    const report = await project().crawl(spider({ startUrls, pipelines: [slow] }), {
      settings: { concurrency: 4, browser: { concurrency: 1 } },
    });
    expect(report.items.valid).toBe(100);
    expect(ahead).toBeLessThanOrEqual(9);
  });

  test('ends at stop(), keeping the page that asked', async () => {
    const site = await serve({ '*': ({ path }) => links(`/${Number(path.slice(1)) + 1}`) });
    const Stopper = spider({
      startUrls: [`${site.url}/0`],
      *parse(response) {
        if (response.url.endsWith('/2')) this.stop('enough');
        yield Page({ path: response.url });
        yield* response.followAll('a');
      },
    });
    expect(await project().crawl(Stopper)).toMatchObject({
      status: 'finished',
      reason: 'enough',
      exitCode: 0,
      items: { valid: 3 },
    });
    expect(site.paths()).toHaveLength(3);
  });

  test('tells listeners of each event, and survives one that throws', async () => {
    const site = await serve({ '/': links('/missing') });
    const told = [];
    const note = (name, pick) => (event) => told.push(`${name} ${pick(event)}`);
    const here = project();
    const Noisy = spider({
      startUrls: [site.url],
      parse: (response) => [Page({ path: '/' }), Page({ path: 7 }), response.followAll('a')],
      on: { item: () => Promise.reject(new Error('deaf')) },
    });
    const on = {
      run: note('run', ({ phase }) => phase),
      request: note('request', ({ request }) => new URL(request.url).pathname),
      response: note('response', ({ response }) => response.status),
      item: note('item', ({ item, change }) => `${item.path} ${change}`),
      reject: note('reject', ({ problems }) => problems[0].field),
      failure: note('failure', ({ kind }) => kind),
    };
    await here.crawl(Noisy, { on, settings: { obeyRobots: false } });
    expect([told[0], told.at(-1)]).toEqual(['run start', 'run end']);
    expect(told.slice(1, -1).sort()).toEqual([
      'failure status',
      'item / new',
      'reject path',
      'request /',
      'request /missing',
      'response 200',
      'response 404',
    ]);
    expect(here.log).toContain('warn: A listener for "item" threw: deaf');
  });

  test('does not meet another crawl in the same process', async () => {
    const site = await serve({
      '*': ({ path, headers }) => ({
        body: `<h1>${headers.cookie}</h1>${links('/next')}`,
        headers: { 'set-cookie': `from=${path}` },
      }),
    });
    const [a, b] = [project(), project()];
    await Promise.all([
      a.crawl(spider({ startUrls: [`${site.url}/a`] })),
      b.crawl(spider({ startUrls: [`${site.url}/b`] })),
    ]);
    expect((await a.items()).at(-1)).toEqual({ path: '/next', text: 'from=/a' });
    expect((await b.items()).at(-1)).toEqual({ path: '/next', text: 'from=/b' });
  });
});

describe('a spider is refused at load', () => {
  test.each([
    [{ startURLs: [] }, /"startURLs".*"startUrls"/],
    [{ start_urls: [] }, /"startUrls"/],
    [{ allowedDomain: [] }, /"allowedDomains"/],
    [{ custom_settings: {} }, /"settings"/],
    [{ start_requests() {} }, /"start"/],
    [{ allowedDomains: ['https://a.test/'] }, /bare domain/],
    [{ items: [z.object({})] }, /defineItem/],
    [{ on: { items() {} } }, /not an event.*"item"/],
    [
      { middlewares: [{ after: 'cookie', use: { name: 'x', handle() {} } }] },
      /no middleware named "cookie".*"cookies"/,
    ],
    [{ pipelines: [() => {}] }, /If it is a factory/],
    [{ settings: { delay: 2 } }, /delay = 2 \(from the spider "test"\): needs a unit/],
    [{ settings: { userAgent: 'Mozilla/5.0 (compatible; Googlebot/2.1)' } }, /search engine/],
  ])('%o', async (members, message) => {
    await expect(project().crawl(spider(members))).rejects.toThrow(message);
  });

  test('for wrong arguments, which are otherwise typed and ready for field initialisers', async () => {
    const site = await serve({ '*': '' });
    class Paged extends Spider.withArgs(z.object({ page: z.coerce.number().int() })) {
      startUrls = [`${site.url}/${this.args.page + 1}`];
      parse = () => ({ ok: true });
    }
    await expect(project().crawl(Paged, { args: { pgae: 1 } })).rejects.toThrow(
      /pgae is not one of them. Did you mean "page"\?\n {2}page is missing/,
    );
    await project().crawl(Paged, { args: { page: '41' } });
    expect(site.paths()).toEqual(['/42']);
  });
});
