import { request, Spider } from 'spinneret';
import { expect, test, vi } from 'vitest';
import { project, QUICK } from '../support/project.js';
import { links, redirect, serve } from '../support/site.js';

const SOURCE = `
import { request, Spider, stopSite } from 'spinneret';
export default class extends Spider {
  startUrls = this.args.sites.split(',').map((site) => request(site, { data: { site }, onError: 'lost' }));
  settings = { ...${JSON.stringify(QUICK)}, hostConcurrency: 1, scope: 'seed', maxPagesPerSite: 4, onHostDown: 'fail', retries: 1 };
  *parse(response, data) {
    const email = response.css('.email').text();
    if (email) yield* [{ ...data, email }, stopSite()];
    yield* response.followAll('a', this.parse, { data });
  }
  *lost({ kind }, data) { yield { ...data, kind }; }
}`;

const endless = ({ path }) => links(`/${Number(path.slice(1)) + 1}`);

test('scope, site limits, stopSite() and dead hosts all hold across a SIGKILL', async () => {
  let killed = false;
  const held = (route) => (incoming) => (killed ? route(incoming) : undefined);
  const outside = await serve({ '*': 'outside' }, '127.0.1.1');
  const long = await serve({ '/2': held(endless), '*': endless }, '127.0.1.2');
  const found = await serve({ '/': `<p class="email">a@found.test</p>${links('/1')}`, '*': endless }, '127.0.1.3');
  const landing = await serve({ '/': links('/next'), '/contact': '<p class="email">b@moved.test</p>' }, '127.0.2.1');
  const moved = await serve({ '/': redirect(landing.url), '*': 'old' }, '127.0.2.2');
  landing.routes['/next'] = held(() => links(outside.url, `${long.url}/100`, `${moved.url}/old`, '/contact'));
  const dead = await serve({ '/robots.txt': ({ outgoing }) => void outgoing.destroy() }, '127.0.2.3');

  const home = project({ 'spiders/broad.js': SOURCE });
  const sites = [long, found, moved, dead].map(({ url }) => url);
  const command = ['crawl', 'broad', `sites=${sites}`, '--json', '-s', 'allowPrivate=["127.0.2.1","127.0.1.1"]'];
  const first = home.start(command);
  await vi.waitFor(
    async () => {
      expect([long.hits('/2').length, landing.hits('/next').length]).toEqual([1, 1]);
      expect(await home.items()).toHaveLength(2);
    },
    { timeout: 40_000, interval: 100 },
  );
  first.kill('SIGKILL');
  await first.done;
  killed = true;
  const report = JSON.parse((await home.cli(command)).stdout);

  expect(report).toMatchObject({ resumed: true, status: 'finished' });
  expect(long.paths()).toEqual(['/', '/1', '/2', '/2', '/3']);
  expect([found.paths(), moved.paths(), outside.requests]).toEqual([['/'], ['/'], []]);
  expect(new Set(await home.items())).toEqual(
    new Set([
      { site: found.url, email: 'a@found.test' },
      { site: moved.url, email: 'b@moved.test' },
      { site: dead.url, kind: 'host-down' },
    ]),
  );
});

test('maxPagesPerSite is exact when requests run side by side, redirect and are retried', async () => {
  const paths = Array.from({ length: 12 }, (_, at) => `/${at}`);
  const site = await serve({
    '/': links(...paths),
    '*': ({ path, nth }) => (path.endsWith('x') ? 'page' : nth === 1 ? { status: 500 } : redirect(`${path}x`)),
  });
  class Limited extends Spider {
    startUrls = [site.url];
    *parse(response) {
      yield { url: response.url };
      yield* response.followAll('a');
    }
  }
  const home = project();
  await home.crawl(Limited, { settings: { maxPagesPerSite: 5 } });
  expect(await home.items()).toHaveLength(5);
});

test("a dead host's requests stay pending unless onHostDown says otherwise", async () => {
  const dead = await serve({ '/robots.txt': { status: 500 } }, '127.0.3.1');
  const alive = await serve({ '/': 'here' }, '127.0.3.2');
  class Both extends Spider {
    startUrls = [dead, alive].map(({ url }) => request(url, { onError: this.lost }));
    parse = ({ url }) => ({ url });
    lost({ kind }) {
      return { kind };
    }
  }
  const home = project();
  expect((await home.crawl(Both)).exitCode).toBe(1);
  expect(await home.items()).toEqual([{ url: `${alive.url}/` }]);
  const report = await home.crawl(Both, { settings: { onHostDown: 'fail' } });
  expect(report).toMatchObject({ resumed: true, status: 'finished' });
  expect(await home.items()).toContainEqual({ kind: 'host-down' });
});
