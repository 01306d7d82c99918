import { Spider } from 'spinneret';
import { startPracticeSite } from 'spinneret/practice';
import { expect, onTestFinished, test } from 'vitest';
import { project } from '../support/project.js';

test.each([
  ['/api/books', { more: 'hasNext', param: 'page' }],
  ['/api/cursor', { cursor: 'nextCursor', param: 'cursor' }],
  ['/api/linked', 'link'],
])('%s is read to its end, each page once, across a pause', async (path, how) => {
  const site = await startPracticeSite({ books: 70 });
  onTestFinished(() => site.close());
  class Paged extends Spider {
    startUrls = [site.url + path];
    *parse(response) {
      const body = response.json();
      for (const { sku } of body.books ?? body) yield { sku };
      yield* response.followNext(how);
    }
  }
  const home = project();
  expect((await home.crawl(Paged, { settings: { maxPages: 2 } })).status).toBe('paused');
  expect(await home.crawl(Paged)).toMatchObject({ exitCode: 0, resumed: true });
  expect(await home.items()).toEqual(site.books().map(({ sku }) => ({ sku })));
  expect(site.requests.filter((request) => request.path.startsWith(path))).toHaveLength(4);
});
