import { request } from 'spinneret';
import { describe, expect, test } from 'vitest';
import { project } from '../support/project.js';
import { links, redirect, serve } from '../support/site.js';
import { spider, warpClock } from '../support/spiders.js';

const HOUR = 3_600_000;
const pages = (count) => Array.from({ length: count }, (_, n) => `/${n}`);
const gaps = (times) => times.slice(1).map((time, at) => time - times[at]);

/** Crawls on a clock that skips waits. `sent` has the time of each request on that clock, and `report` the report. */
async function warped(site, settings, { here = project(), clock = warpClock(), members, ...options } = {}) {
  const sent = [];
  const on = { request: ({ request }) => sent.push({ path: new URL(request.url).pathname, at: clock.now() }) };
  const config = { retryBase: '1s', retryCap: '60s', hostConcurrency: 1, ...settings };
  const report = await here.crawl(spider({ startUrls: [site.url], ...members }), {
    clock,
    on,
    config,
    random: () => 0.5,
    ...options,
  });
  return { report, here, sent, times: (path) => sent.filter((one) => !path || one.path === path).map(({ at }) => at) };
}

describe('robots', () => {
  test('obeys the group of the User-Agent, and reads the file once a day for each origin', async () => {
    const rules = 'User-agent: bot\nDisallow: /\n\nUser-agent: mybot\nDisallow: /1';
    const [site, other] = [
      await serve({ '/robots.txt': rules, '/': links('/0', '/1'), '*': '' }),
      await serve({ '*': '' }),
    ];
    const [here, clock] = [project(), warpClock()];
    const crawl = () =>
      warped(
        site,
        { userAgent: 'Mozilla/5.0 (compatible; mybot/1.0)' },
        { here, clock, members: { startUrls: [site.url, `${other.url}/1`] } },
      );
    expect((await crawl()).report.counts['dropped.robots']).toBe(1);
    expect([site.paths(), other.paths()]).toEqual([['/', '/0'], ['/1']]);
    clock.advance(23 * HOUR);
    await crawl();
    expect(site.hits('/robots.txt')).toHaveLength(1);
    clock.advance(2 * HOUR);
    await crawl();
    expect([site.hits('/robots.txt').length, other.hits('/robots.txt').length]).toEqual([2, 2]);
  });

  test('follows the file through redirects to another host, and applies it to the first', async () => {
    const cdn = await serve({ '/rules': 'User-agent: *\nDisallow: /1' });
    const site = await serve({ '/robots.txt': redirect(`${cdn.url}/rules`), '/': links('/0', '/1'), '*': '' });
    await warped(site);
    expect(site.paths()).toEqual(['/', '/0']);
  });

  test.each([{ status: 403 }, { status: 404 }, redirect('/robots.txt')])(
    'allows everything when the file answers %o',
    async (answer) => {
      const site = await serve({ '/robots.txt': answer, '/': '' });
      expect((await warped(site)).report).toMatchObject({ exitCode: 0, pages: 1 });
    },
  );

  test.each([500, 503, 429])(
    'waits while the file answers %i, and exits 1 with the requests pending if it stays so',
    async (status) => {
      const site = await serve({ '/robots.txt': { status }, '*': '' });
      const members = { startUrls: pages(3).map((path) => site.url + path) };
      const { report, here } = await warped(site, {}, { members });
      expect(report).toMatchObject({ exitCode: 1, status: 'stalled', pending: 3, failed: 0 });
      expect(report.findings.map(({ message }) => message).join()).toContain(`robots.txt answers ${status}`);
      expect(site.requests.map(({ path }) => path)).toEqual(Array(5).fill('/robots.txt'));

      site.routes['/robots.txt'] = ({ nth }) => (nth < 8 ? { status } : 'User-agent: *\nDisallow: /2');
      expect((await warped(site, {}, { here, members })).report).toMatchObject({ runId: 1, exitCode: 0, pages: 2 });
      expect(site.requests.slice(8).map(({ path }) => path)).toEqual(['/0', '/1']);
    },
  );

  test('keeps to Crawl-delay when it is longer than the delay', async () => {
    const site = await serve({ '/robots.txt': 'User-agent: *\nCrawl-delay: 10', '/': links(...pages(3)), '*': '' });
    const { times } = await warped(site, { delay: '1s', hostConcurrency: 4, autoThrottle: true });
    expect(times()).toHaveLength(5);
    expect(Math.min(...gaps(times()))).toBeGreaterThanOrEqual(10_000);
  });
});

describe('pacing', () => {
  test('sends one request a second by default, redirect hops and robots.txt included', async () => {
    const site = await serve({ '/': links('/a', '/b'), '/a': redirect('/c'), '*': '' });
    const { times } = await warped(site, { delay: undefined, hostConcurrency: undefined });
    expect(times()).toHaveLength(5);
    expect(Math.min(...gaps(times()))).toBeGreaterThanOrEqual(1000);
  });

  test("fills, and never passes, the run's concurrency and each host's", async () => {
    let [active, most] = [0, 0];
    const slow = async () => {
      most = Math.max(most, ++active);
      await new Promise((resolve) => setTimeout(resolve, 40));
      active--;
      return '';
    };
    const [one, three] = [await serve({ '*': slow }), await serve({ '*': slow })];
    const startUrls = [one, three].flatMap((site) => pages(12).map((path) => site.url + path));
    const hosts = { [`127.0.0.1:${one.port}`]: { hostConcurrency: 1 } };
    await project().crawl(spider({ startUrls }), { settings: { hostConcurrency: 3, hosts } });
    expect([one, three].map(({ requests }) => Math.max(...requests.map((request) => request.active)))).toEqual([1, 3]);
    most = 0;
    await project().crawl(spider({ startUrls }), { settings: { concurrency: 2 } });
    expect(most).toBe(2);
  });

  /** The host's delay after each response. */
  async function delays(site, settings, count) {
    const seen = [];
    const probe = {
      name: 'probe',
      handle: (_, next, { host, askedBy }) => next().finally(() => askedBy || seen.push(host.delay)),
    };
    const members = {
      startUrls: pages(count).map((path) => site.url + path),
      middlewares: [{ before: 'pacing', use: probe }],
    };
    await warped(site, { autoThrottle: true, ...settings }, { members });
    return seen;
  }

  test('slows a host that answers quick 429s, and recovers gradually to the delay and no further', async () => {
    const site = await serve({ '*': () => (site.paths().length <= 3 ? { status: 429 } : '') });
    const seen = await delays(site, { delay: '1s' }, 20);
    expect(seen.slice(0, 3)).toEqual([2000, 4000, 8000]);
    expect(seen[3]).toBeGreaterThan(6000);
    expect(seen.slice(2)).toEqual(seen.slice(2).toSorted((a, b) => b - a));
    expect(seen.at(-1)).toBe(1000);
  });

  test('counts a burst of 429s once', async () => {
    const waiting = [];
    const burst = () =>
      new Promise((resolve) => waiting.push(resolve) === 4 && waiting.map((answer) => answer({ status: 429 })));
    const site = await serve({ '*': ({ nth }) => (nth === 1 ? burst() : '') });
    expect(Math.max(...(await delays(site, { hostConcurrency: 4 }, 4)))).toBe(100);
  });

  test('slows a host whose latency rises', async () => {
    const site = await serve({
      '*': ({ path }) => (Number(path.slice(1)) < 3 ? '' : new Promise((resolve) => setTimeout(resolve, 700, ''))),
    });
    expect((await delays(site, {}, 6)).at(-1)).toBeGreaterThan(300);
  });
});

describe('retry', () => {
  test('backs off by doubling up to the cap, and keeps a dead letter with its history', async () => {
    const site = await serve({ '/': links('/bad'), '/bad': ({ nth }) => ({ status: 500, body: `try ${nth}` }) });
    const { times, here, report } = await warped(site, { retryBase: '10s', retryCap: '50s' }, { random: () => 0.25 });
    expect(gaps(times('/bad')).map((gap) => Math.floor(gap / 2500) * 2500)).toEqual([7500, 15_000, 30_000, 37_500]);
    expect(report.counts).toMatchObject({ dead: 1, retries: 4, 'status.500': 5 });
    const [{ dead, attempts }] = await here.sql('SELECT dead, attempts FROM failures WHERE request_id IS NOT NULL');
    const bodies = await here.store((store) =>
      Promise.all(
        JSON.parse(attempts).map(async ({ snapshotId }) => String((await store.snapshots.load(snapshotId)).body)),
      ),
    );
    expect([dead, bodies]).toEqual([1, ['try 1', 'try 2', 'try 3', 'try 4', 'try 5']]);
  });

  test('repeats only what may pass, and only what is idempotent', async () => {
    const site = await serve({
      '/hang': () => undefined,
      '/cut': ({ outgoing }) =>
        void outgoing.writeHead(200, { 'content-length': 99 }).write('half', () => outgoing.destroy()),
      '*': ({ path }) => ({ status: Number(path.slice(1, 4)) }),
    });
    const statuses = [400, 401, 403, 404, 408, 410, 429, 500, 501, 502, 503, 504];
    const startUrls = [
      ...[...statuses, 'hang', 'cut'].map((path) => `${site.url}/${path}`),
      request(`${site.url}/500/post`, { json: {} }),
      request(`${site.url}/500/query`, { json: {}, idempotent: true }),
    ];
    await project().crawl(spider({ startUrls }), { settings: { retries: 1, readTimeout: '700ms' } });
    const twice = [...new Set(site.paths())].filter((path) => site.hits(path).length === 2).sort();
    expect(twice).toEqual(['/408', '/429', '/500', '/500/query', '/502', '/503', '/504', '/cut', '/hang']);
    expect(site.paths()).toHaveLength(startUrls.length + twice.length);
  });

  test.each([
    ['seconds', () => ({ status: 429, headers: { 'retry-after': '120' } }), 120_000],
    [
      'a date',
      () => ({ status: 503, headers: { 'retry-after': new Date(Date.now() + 122_000).toUTCString() } }),
      120_000,
    ],
    ['a Retry-After on a 500', () => ({ status: 500, headers: { 'retry-after': '120' } }), 120_000],
    ['the backoff after a 503', () => ({ status: 503 }), 1000],
  ])('pauses the whole host for %s', async (_, refusal, least) => {
    const site = await serve({ '/': links('/0', '/1'), '/0': ({ nth }) => (nth === 1 ? refusal() : ''), '/1': '' });
    const { times, report } = await warped(site);
    expect(times('/1')[0] - times('/0')[0]).toBeGreaterThanOrEqual(least);
    expect(report).toMatchObject({ pages: 3, failed: 0 });
  });

  test('lets the other requests go on while one waits after a 500', async () => {
    const site = await serve({
      '/': links('/0', '/1'),
      '/0': ({ nth }) => (nth === 1 ? { status: 500 } : ''),
      '/1': '',
    });
    await warped(site);
    expect(site.paths()).toEqual(['/', '/0', '/1', '/0']);
  });

  test('parks a host for an absurd Retry-After, says so, and does not call it sooner in a later run', async () => {
    const site = await serve({
      '/': links('/0', '/1'),
      '/0': { status: 429, headers: { 'retry-after': '864000' } },
      '/1': '',
    });
    const { report, here } = await warped(site);
    expect(report).toMatchObject({ exitCode: 1, status: 'stalled', pending: 2 });
    expect(report.findings.map(({ message }) => message).join()).toMatch(/for (10d|9d 23h).*Retry-After/);
    expect((await warped(site, {}, { here, fresh: true })).report).toMatchObject({
      exitCode: 1,
      status: 'stalled',
      pending: 1,
    });
    expect(site.paths()).toEqual(['/', '/0']);
  });
});

test('headers say who is asking, and from where', async () => {
  const other = await serve({ '*': '' });
  const site = await serve({ '/?q=1': links('/next', `${other.url}/out`), '*': '' });
  await project().crawl(spider({ startUrls: [`${site.url}/?q=1`] }), {
    settings: { contact: 'ops@example.com', headers: { 'Accept-Language': 'de' } },
  });
  expect(site.hits('/next')[0].headers).toMatchObject({
    'user-agent': expect.stringMatching(/^spinneret\/[\d.]+ \(\+ops@example.com\)$/),
    'accept-language': 'de',
    referer: `${site.url}/?q=1`,
  });
  expect(other.hits('/out')[0].headers.referer).toBe(`${site.url}/`);

  const disguised = await project().crawl(spider({ startUrls: [`${site.url}/x`] }), {
    settings: { headers: { 'user-agent': 'bingbot/2.0' } },
  });
  expect(disguised).toMatchObject({ exitCode: 2, reason: expect.stringContaining("search engine's crawler") });
  expect(site.hits('/x')).toEqual([]);
});
