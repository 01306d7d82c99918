import { defineItem, request, Spider, z } from 'spinneret';
import { expect, test } from 'vitest';
import { systemClock } from '../../src/core/clock.js';
import { project } from '../support/project.js';
import { redirect, serve } from '../support/site.js';

/** The real clock, except that waits of five minutes pass only by `advance`. */
function manualClock() {
  const timers = new Map();
  let passed = 0;
  return {
    now: systemClock.now,
    after(ms, action) {
      if (ms !== 5 * 60_000) return systemClock.after(ms, action);
      timers.set(action, passed + ms);
      return () => timers.delete(action);
    },
    async advance(ms) {
      await new Promise(setImmediate);
      passed += ms;
      for (const [action, due] of timers) if (due <= passed && timers.delete(action)) action();
    },
  };
}

const pagesOf = (...starts) =>
  class Pages extends Spider {
    startUrls = starts;
    parse(response) {
      return { url: response.url };
    }
  };

test('an object that is changed between yields is stored as it was at each', async () => {
  const site = await serve({ '/': 'shirt' });
  class Sizes extends pagesOf(site.url) {
    *parse() {
      const item = { variant: { sizes: [] } };
      for (const size of ['S', 'M']) {
        item.variant.sizes.push(size);
        yield item;
      }
    }
  }
  const here = project();
  await here.crawl(Sizes);
  expect(await here.items()).toEqual([{ variant: { sizes: ['S'] } }, { variant: { sizes: ['S', 'M'] } }]);
});

test("a middleware's edits inside a form or JSON reach neither the next try nor the store", async () => {
  const site = await serve({
    '/json': redirect('/moved', 307),
    '/moved': 'ok',
    '/form': ({ nth }) => ({ status: nth === 1 ? 500 : 200 }),
  });
  const sign = {
    name: 'sign',
    handle(outgoing, next) {
      outgoing.form?.push(['sig', 'SIGNED']);
      outgoing.json?.signatures.push('SIGNED');
      return next(outgoing);
    },
  };
  const Posts = pagesOf(
    request(`${site.url}/json`, { json: { signatures: [] } }),
    request(`${site.url}/form`, { form: { a: '1' }, idempotent: true }),
  );
  const here = project();
  await here.crawl(Posts, { middlewares: [sign] });
  expect(site.hits('/form').map(({ body }) => body)).toEqual(['a=1&sig=SIGNED', 'a=1&sig=SIGNED']);
  expect(site.hits('/moved')[0].body).toBe('{"signatures":["SIGNED"]}');
  expect(await here.sql("SELECT id FROM requests WHERE request LIKE '%SIGNED%'")).toEqual([]);
});

test('a request that is deferred with no time lets timers run', async () => {
  const site = await serve({ '/': 'ok' });
  let ready = false;
  let calls = 0;
  const wait = {
    name: 'wait',
    handle(_, next, { askedBy }) {
      if (ready || askedBy) return next();
      if (++calls > 1000) throw new Error('the timer never fired');
      setTimeout(() => {
        ready = true;
      });
      return { type: 'defer', reason: 'no token yet' };
    },
  };
  expect(await project().crawl(pagesOf(site.url), { middlewares: [wait] })).toMatchObject({ exitCode: 0, pages: 1 });
});

test('a pipeline that never answers does not keep a run from stopping, and its page is done on resume', async () => {
  const site = await serve({ '/': 'ok' });
  const stopping = new AbortController();
  const stuck = { name: 'stuck', process: () => new Promise(() => stopping.abort()) };
  const here = project();
  const Pages = pagesOf(site.url);
  const stopped = await here.crawl(Pages, { pipelines: [stuck], abort: stopping.signal });
  expect(stopped).toMatchObject({ exitCode: 130, pending: 1 });
  expect(await here.crawl(Pages)).toMatchObject({ exitCode: 0, resumed: true, items: { valid: 1 } });
});

test('a pipeline that never answers fails its page alone, and one that queues is waited for', async () => {
  const clock = manualClock();
  const answers = [];
  let hasAll;
  const all = new Promise((resolve) => {
    hasAll = resolve;
  });
  const site = await serve({ '/stuck': 'ok', '/first': 'ok', '/second': 'ok' });
  const queue = {
    name: 'queue',
    process: (item) => new Promise((answer) => answers.push([item.url, answer]) === 3 && hasAll()),
  };
  const here = project();
  const crawling = here.crawl(pagesOf(`${site.url}/stuck`, `${site.url}/first`, `${site.url}/second`), {
    pipelines: [queue],
    clock,
  });
  await all;
  for (const path of ['/first', '/second']) {
    await clock.advance(4 * 60_000);
    answers.find(([url]) => url.endsWith(path))[1]();
  }
  await clock.advance(5 * 60_000);
  const report = await crawling;
  expect(report).toMatchObject({ status: 'finished', items: { valid: 2 } });
  expect(report.errors.groups).toMatchObject([
    { url: `${site.url}/stuck`, message: expect.stringContaining('The pipeline "queue" gave no answer') },
  ]);
});

test('a request that was already sent is not mistaken for an item', async () => {
  const site = await serve({ '/': 'busy' });
  class Again extends pagesOf(site.url) {
    parse(response) {
      return { ...response.request, dedupe: false };
    }
  }
  const here = project();
  const report = await here.crawl(Again);
  expect(report.exitCode).toBe(1);
  expect(report.errors.groups[0].message).toContain('{ dedupe: false }');
  expect(await here.items()).toEqual([]);
});

test('plain objects do not stand in for the items that a spider declares', async () => {
  const site = await serve({ '/': 'ok' });
  class Unwrapped extends pagesOf(site.url) {
    items = [defineItem({ name: 'page', key: ['url'], schema: z.object({ url: z.url() }) })];
  }
  const { exitCode, findings } = await project().crawl(Unwrapped);
  expect(exitCode).toBe(1);
  expect(findings[0].message).toContain('plain objects');
});
