import { request } from 'spinneret';
import { describe, expect, test } from 'vitest';
import { project } from '../support/project.js';
import { links, serve } from '../support/site.js';
import { Page, spider, warpClock } from '../support/spiders.js';

const HOUR = 3_600_000;
const paths = Array.from({ length: 24 }, (_, n) => `/${n}`);
const shop = () => serve({ '/': links(...paths), '*': ({ path }) => `<h1>${path}</h1>` });

describe('a run', () => {
  test('pauses at maxPages, never expires while paused, and is continued with each page fetched once', async () => {
    const [site, here, clock] = [await shop(), project(), warpClock()];
    const crawl = () =>
      here.crawl(spider({ startUrls: [site.url] }), { clock, settings: { maxPages: 10 }, output: 'out.jsonl' });
    expect(await crawl()).toMatchObject({ runId: 1, status: 'paused', exitCode: 0, pages: 10, pending: 15 });
    expect(site.paths()).toHaveLength(10);
    clock.advance(100 * HOUR);
    expect(await crawl()).toMatchObject({ runId: 1, status: 'paused', resumed: true, pages: 20 });
    expect(await crawl()).toMatchObject({ runId: 1, status: 'finished', pages: 25, pending: 0 });
    expect(site.paths().sort()).toEqual(['/', ...paths].sort());
    expect(here.rows('out.jsonl')).toHaveLength(25);
    expect(here.log.join('\n')).toContain('Resuming run 1 of test: 10 pages done, 15 pending');
  });

  test('is finished, not paused, when maxPages is just enough', async () => {
    const site = await shop();
    expect(await project().crawl(spider({ startUrls: [site.url] }), { settings: { maxPages: 25 } })).toMatchObject({
      status: 'finished',
    });
  });

  test('is resumed after an interruption, unless it is fresh, stale or has other arguments', async () => {
    const [site, here, clock] = [await shop(), project(), warpClock(0)];
    const crawl = (options) => {
      const stopping = new AbortController();
      const on = { response: ({ response }) => response.status === 200 && stopping.abort() };
      return here.crawl(spider({ startUrls: [site.url], on }), {
        clock,
        signal: stopping.signal,
        settings: { hostConcurrency: 1 },
        ...options,
      });
    };
    expect(await crawl()).toMatchObject({ runId: 1, status: 'interrupted', exitCode: 130 });
    clock.advance(19 * HOUR);
    expect(await crawl()).toMatchObject({ runId: 1, resumed: true });
    expect(await crawl({ args: { a: 1 } })).toMatchObject({ runId: 2, resumed: false });
    expect(await crawl({ fresh: true })).toMatchObject({ runId: 3, resumed: false });
    clock.advance(21 * HOUR);
    expect(await crawl()).toMatchObject({ runId: 4, resumed: false });
    expect((await here.sql('SELECT status FROM runs ORDER BY id')).map(({ status }) => status)).toEqual([
      'abandoned',
      'interrupted',
      'abandoned',
      'interrupted',
    ]);
  });

  test('does not queue an undeduplicated start request again when start() is pulled anew', async () => {
    const [site, here] = [await serve({ '*': '' }), project()];
    let broken = true;
    const Starter = spider({
      async *start() {
        yield request(`${site.url}/twice`, { dedupe: false });
        yield request(`${site.url}/twice`, { dedupe: false });
        await new Promise((resolve) => setTimeout(resolve, 5));
        if (broken) throw new Error('the list is cut');
        yield `${site.url}/last`;
      },
    });
    const first = await here.crawl(Starter);
    expect(first).toMatchObject({ exitCode: 1, status: 'stalled', reason: expect.stringContaining('the list is cut') });
    broken = false;
    expect(await here.crawl(Starter)).toMatchObject({ runId: 1, status: 'finished', pages: 3 });
  });

  test('names its live owner to a second crawl, and refuses the commit of one that was replaced', async () => {
    const here = project();
    let second;
    const site = await serve({
      '/': async () => {
        second = await here.crawl(spider({ startUrls: [site.url] }), { fresh: true }).catch((error) => error);
        await here.store(({ db }) => db.run('UPDATE shards SET epoch = epoch + 1'));
        return '<h1>late</h1>';
      },
    });
    const first = await here.crawl(spider({ startUrls: [site.url] }));
    expect(second.message).toContain(`is being crawled by process ${process.pid}`);
    expect(first).toMatchObject({ exitCode: 1, reason: expect.stringContaining('taken over') });
    expect(await here.items()).toEqual([]);
  });

  test('fails when nothing could be fetched, or when declared items never came', async () => {
    const site = await serve({ '/': '' });
    expect(await project().crawl(spider({ startUrls: [`${site.url}/gone`] }))).toMatchObject({ exitCode: 1, pages: 0 });
    expect(await project().crawl(spider({ startUrls: [site.url], items: [Page], parse() {} }))).toMatchObject({
      exitCode: 1,
      pages: 1,
    });
    expect(await project().crawl(spider({ startUrls: [] }))).toMatchObject({
      exitCode: 2,
      reason: expect.stringContaining('startUrls'),
    });
  });

  test('tells new, changed, unchanged, gone and back, and keeps first and last run seen', async () => {
    const [site, here] = [await shop(), project()];
    const crawl = (options) => here.crawl(spider({ startUrls: [site.url] }), options);
    expect((await crawl()).items).toMatchObject({ new: 25 });
    Object.assign(site.routes, { '/': links(...paths.slice(1), '/extra'), '/1': '<h1>edited</h1>' });
    expect((await crawl()).items).toMatchObject({ new: 1, changed: 1, unchanged: 23, gone: 1 });
    expect(
      await here.sql(
        "SELECT text, _first_run, _last_run, _gone_run FROM page WHERE path IN ('/0', '/1') ORDER BY path",
      ),
    ).toEqual([
      { text: '/0', _first_run: 1, _last_run: 1, _gone_run: 2 },
      { text: 'edited', _first_run: 1, _last_run: 2, _gone_run: null },
    ]);
    site.routes['/'] = links(...paths, '/extra');
    expect((await crawl()).counts['items.page.back']).toBe(1);
  });

  test('calls nothing gone whose page failed, nor after a run that was cut short or had other arguments', async () => {
    const [site, here] = [await shop(), project()];
    const crawl = (options) => here.crawl(spider({ startUrls: [site.url] }), options);
    await crawl();
    site.routes['/3'] = { status: 403 };
    await crawl();
    site.routes['/'] = links('/1');
    await crawl({ args: { only: 1 } });
    await crawl({ settings: { maxPages: 1 } });
    expect(await here.sql('SELECT path FROM page WHERE _gone_run IS NOT NULL')).toEqual([]);
  });

  test('keeps the pages beside one that the store refuses', async () => {
    const [site, here] = [await shop(), project()];
    const trigger = `CREATE TRIGGER refuse BEFORE INSERT ON items WHEN NEW.key = '["/7"]' BEGIN SELECT RAISE(ABORT, 'not this one'); END`;
    await here.store(({ db }) => db.run(trigger));
    expect(await here.crawl(spider({ startUrls: [site.url] }))).toMatchObject({
      status: 'finished',
      failed: 1,
      pending: 0,
      items: { valid: 24 },
    });
    expect(await here.sql('SELECT url, layer, length(snapshot_id) AS id FROM failures')).toEqual([
      { url: `${site.url}/7`, layer: 'process', id: 64 },
    ]);
  });

  test('loses nothing beside a reader that holds the database open', async () => {
    const [site, here] = [await shop(), project()];
    const report = await here.store(async ({ db }) => {
      await db.all('BEGIN');
      await db.all('SELECT count(*) FROM items');
      return here.crawl(spider({ startUrls: [site.url] }));
    });
    expect(report).toMatchObject({ exitCode: 0, items: { valid: 25 } });
  });

  test('shares the budget of a host with the other spiders on its database', async () => {
    const site = await serve({
      '/': links(...paths.slice(0, 7)),
      '*': () => new Promise((resolve) => setTimeout(resolve, 60, '')),
    });
    const here = project();
    const settings = { hostConcurrency: 1, delay: '40ms' };
    const crawls = ['a', 'b', 'c'].map((name) =>
      here.crawl(spider({ startUrls: [site.url] }), { name, settings: { ...settings, userAgent: name } }),
    );
    expect((await Promise.all(crawls)).map(({ pages }) => pages)).toEqual([8, 8, 8]);
    expect(Math.max(...site.requests.map(({ active }) => active))).toBe(1);
    const agents = site.requests.map(({ headers }) => headers['user-agent']);
    expect(agents.filter((agent, at) => agent !== agents[at - 1]).length).toBeGreaterThan(3);
  });
});
