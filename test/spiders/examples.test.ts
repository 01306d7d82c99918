import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startPracticeSite } from 'spinneret/practice';
import { expect, onTestFinished, test } from 'vitest';
import Api from '../../spiders/api.js';
import Contacts from '../../spiders/contacts.js';
import Covers from '../../spiders/covers.js';
import List from '../../spiders/list.js';
import Login from '../../spiders/login.js';
import Rules from '../../spiders/rules.js';
import Sitemap from '../../spiders/sitemap.js';
import { project } from '../support/project.js';

async function run(Spider, { env = {}, ...changes } = {}) {
  const site = await startPracticeSite({ books: 45, ...changes });
  onTestFinished(() => site.close());
  const home = project();
  const again = () => home.crawl(Spider, { args: { url: site.url }, settings: { delay: 0 }, env });
  return { site, home, again, report: await again(), items: await home.items() };
}

const prices = (books) => books.map(({ title, price }) => `${title} ${Number(price.amount ?? price)}`).sort();

test.each([Rules, Sitemap, Api])('$name finds every book at its price', async (Spider) => {
  const { site, report, items } = await run(Spider);
  expect(report.exitCode).toBe(0);
  expect(prices(items)).toEqual(prices(site.books()));
});

test('sitemap fetches only the books that changed', async () => {
  const { site, home, again } = await run(Sitemap);
  site.set({ repriced: 2 });
  site.requests.length = 0;
  expect((await again()).exitCode).toBe(0);
  expect(site.requests.filter(({ path }) => path.startsWith('/books/'))).toHaveLength(2);
  expect(prices(await home.items())).toEqual(prices(site.books()));
});

test('login collects every offer though its login keeps lapsing', async () => {
  const { site, report, items } = await run(Login, { loginLasts: 20, env: { PRACTICE_PASSWORD: 'open-sesame' } });
  expect([report.exitCode, items.length]).toEqual([0, 45]);
  expect(site.requests.filter(({ method }) => method === 'POST').length).toBeGreaterThan(1);
});

test('login says which secret it needs', async () => {
  const { report } = await run(Login);
  expect(report.exitCode).toBe(2);
  expect(JSON.stringify(report.findings)).toContain('Set the environment variable PRACTICE_PASSWORD');
});

test('list visits each row of its file', async () => {
  const { site, report, items } = await run(List);
  const count = (matches) => site.books().filter(matches).length;
  expect(report.exitCode).toBe(0);
  expect(Object.fromEntries(items.map(({ name, books }) => [name, books]))).toEqual({
    Everything: 45,
    Travel: count(({ category }) => category === 'Travel'),
    'Harbour stories': count(({ title }) => /harbour/i.test(title)),
  });
});

test('contacts goes straight to the contact page and stops', async () => {
  const { site, report, items } = await run(Contacts);
  expect(report.exitCode).toBe(0);
  expect(items).toEqual([{ site: site.url, email: 'hello@bookshop.example', problem: null }]);
  expect(site.requests.slice(0, 3).map(({ path }) => path)).toEqual(['/robots.txt', '/', '/contact']);
  expect(site.requests.length).toBeLessThan(12);
});

test('covers saves each picture as the site serves it', async () => {
  const { site, home, report, items } = await run(Covers);
  expect(report.exitCode).toBe(0);
  expect(items).toHaveLength(site.books().filter(({ category }) => category === 'Travel').length);
  for (const { image } of items) {
    const served = Buffer.from(await (await fetch(image.url)).arrayBuffer());
    expect(readFileSync(join(home.dir, 'data/files', image.path)).equals(served)).toBe(true);
  }
});
