import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { startPracticeSite } from 'spinneret/practice';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Display } from '../../src/cli/display.js';
import { BIN, CLEAN_ENV, project } from '../support/project.js';
import { serve } from '../support/site.js';

const spiderFile = (body, top = '') => `import { defineItem, Spider, z } from 'spinneret';\n${top}
export default class extends Spider {
  startUrls = [this.args.url];
  settings = { delay: 0 };
  ${body}
}`;

test('the demo crawls the practice site into three formats, and a second run finds it unchanged', async () => {
  const site = await startPracticeSite({ books: 45 });
  onTestFinished(() => site.close());
  const here = project().withExamples();
  const args = ['crawl', 'demo', `url=${site.url}`];
  const first = await here.cli([...args, '-o', 'out/books.jsonl', '-o', 'books.json', '-o', 'books.csv']);
  expect(first).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/45 new/),
    stderr: expect.stringContaining('Starting run 1'),
  });

  const rows = here.rows('out/books.jsonl');
  expect(rows.map(({ sku }) => sku).sort()).toEqual(
    site
      .books()
      .map(({ sku }) => sku)
      .sort(),
  );
  expect(Object.keys(rows[0])).toEqual([
    'sku',
    'title',
    'price',
    'stock',
    'category',
    'description',
    '_sourceUrl',
    '_fetchedAt',
    '_snapshotId',
  ]);
  expect(JSON.parse(here.read('books.json'))).toEqual(rows);
  expect(here.read('books.csv')).toMatch(
    /^\ufeffsku,title,price\.amount,price\.currency,stock,category,description,_sourceUrl,_fetchedAt,_snapshotId\r\n/,
  );

  const second = await here.cli([...args, '--json']);
  expect(JSON.parse(second.stdout)).toMatchObject({
    runId: 2,
    exitCode: 0,
    items: { valid: 45, unchanged: 45, new: 0, changed: 0, gone: 0 },
  });
  expect(site.requests.at(-1).status).toBe(304);
  expect(JSON.parse((await here.cli(['runs', '--json'])).stdout)).toMatchObject([
    { id: 2, items: 45, healthy: true },
    { id: 1 },
  ]);
  expect((await here.cli(['list'])).stdout.split('\n')).toEqual(expect.arrayContaining(['books', 'demo', 'site']));
});

test('an unhealthy run exits 1 and still writes -o, and scraped text cannot act on the terminal', async () => {
  const site = await serve({ '/': '<h1>\x1b[2Jwiped</h1>' });
  const type = "const Row = defineItem({ name: 'row', key: ['n'], schema: z.object({ n: z.number() }) });";
  const here = project({
    'spiders/rows.ts': spiderFile(
      "items = [Row]; parse(response) { const n = response.css('h1').text(); this.log.info(n); return Row({ n }); }",
      type,
    ),
  });
  const crawled = await here.cli(['crawl', 'rows', `url=${site.url}`, '-o', 'rows.csv']);
  expect([crawled.code, here.read('rows.csv')]).toEqual([1, '\ufeffn,_sourceUrl,_fetchedAt,_snapshotId\r\n']);
  const { stdout } = await here.cli(['rejects', 'rows']);
  expect(stdout).toMatch(/row from http.*\n {2}n: .*expected number.*wiped.*\n {2}snapshot [0-9a-f]{64}/);
  expect(crawled.stderr).toContain('wiped');
  expect(crawled.stdout + crawled.stderr + stdout).not.toContain('\x1b');
});

test('a spider shares modules with the config, sees its own path, is recompiled on a change, and fails at its own line', async () => {
  const site = await serve({ '/': '' });
  const here = project({
    'package.json': '{}',
    'pipelines/shared.ts': 'export const shared: string[] = [];',
    'spinneret.config.ts':
      "import { shared } from './pipelines/shared.js'; shared.push('config'); export default { dataDir: 'kept' };",
    'spiders/own.ts': spiderFile(
      'parse() { return { shared, file: import.meta.filename }; }',
      "import { shared } from '../pipelines/shared';",
    ),
    'spiders/broken.ts': 'this one is never loaded (',
  });
  const args = ['crawl', 'own', `url=${site.url}`, '-o', 'out.jsonl'];
  await here.cli(args);
  expect(here.rows('out.jsonl')).toMatchObject([
    { shared: ['config'], file: expect.stringMatching(/spiders.own\.ts$/) },
  ]);
  expect(existsSync(join(here.dir, 'kept/spinneret.db'))).toBe(true);
  here.write(
    'pipelines/shared.ts',
    "\n\nexport const shared = { push() {}, toJSON: 1 };\nexport const fail = () => { throw new Error('boom'); };",
  );
  here.write('spiders/own.ts', spiderFile('parse() { fail(); }', "import { fail } from '../pipelines/shared';"));
  expect((await here.cli(args)).stderr).toMatch(/parse\(\) threw on http.*: boom\n\s+at .*pipelines.shared\.ts:4:/);
});

describe('wrong usage exits 2 with the fix, and stores nothing', () => {
  test.each([
    [['crawl', 'bokos'], /no spider "bokos".*Did you mean "books"/],
    [['crawl', 'broken'], /spiders.broken\.ts does not compile.*broken\.ts:2:/s],
    [['crawl', 'bare'], /must export its spider as the default/],
    [['crawl', 'needy'], /Cannot find package 'left-pad'.*Install it/],
    [['crawl', 'books', '-s', 'dealy=1s'], /Did you mean "delay"/],
    [['crawl', 'books', 'https://a.test/'], /key=value, such as url=https/],
    [['crawl', 'books', '-o', 'out.xls'], /jsonl/],
    [['crawl', 'books', '--frsh'], /Did you mean --fresh/],
    [['crwal'], /Did you mean crawl/],
  ])('%j', async (args, message) => {
    const here = project({
      'spiders/books.ts': spiderFile(''),
      'spiders/broken.ts': 'const a = 1;\nconst b = ;',
      'spiders/bare.js': 'export const a = 1;',
      'spiders/needy.ts': spiderFile('pad = pad;', "import pad from 'left-pad';"),
    });
    expect(await here.cli(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
    expect(existsSync(join(here.dir, 'data'))).toBe(false);
  });

  test('with --json, a command line that cannot be parsed is answered in JSON too', async () => {
    const { code, stdout } = await project().cli(['crawl', 'books', '--frsh', '--json']);
    expect([code, JSON.parse(stdout)]).toEqual([2, { error: expect.stringContaining('--fresh'), exitCode: 2 }]);
  });

  test.skipIf(process.platform === 'win32').each([
    [['--fresh'], '-- --fresh'],
    [['-o', 'out.csv'], '-- -o out.csv'],
    [['-s', 'maxPages=3'], '-- -s maxPages='],
  ])('npm run crawl books %j', async (flags, fix) => {
    const here = project({
      'package.json': JSON.stringify({ scripts: { crawl: `node ${BIN} crawl` } }),
      'spiders/books.ts': spiderFile(''),
    });
    const { code, stderr } = await new Promise((resolve) => {
      execFile('npm', ['run', 'crawl', 'books', ...flags], { cwd: here.dir, env: CLEAN_ENV }, (error, _, stderr) =>
        resolve({ code: error?.code, stderr }),
      );
    });
    expect([code, stderr]).toEqual([2, expect.stringContaining(`npm run crawl books ${fix}`)]);
  });
});

test('a database from a newer version, or a file that is none, is refused and left as it is', async () => {
  const here = project({
    'spiders/books.ts': spiderFile(''),
    'other/spinneret.db': 'precious notes, not a database'.repeat(10),
  });
  await here.store(({ db }) => db.run('INSERT INTO migrations (version) VALUES (99)'));
  expect(await here.cli(['crawl', 'books'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/newer Spinneret.*version 99.*Upgrade/),
  });
  expect(await here.cli(['runs', '-s', 'dataDir=other'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('not a SQLite database'),
  });
  expect(here.read('other/spinneret.db')).toMatch(/^precious/);
});

test('on a terminal, progress is redrawn in place under the log', () => {
  const terminal = Object.assign(new PassThrough({ encoding: 'utf8' }), {
    isTTY: true,
    columns: 60,
    hasColors: () => false,
  });
  const display = new Display(terminal, {});
  const hosts = [{ name: 'a.test', active: 0, delay: 1000, waitingFor: 'paused: HTTP 429', opensAt: 61_000 }];
  display.progress({ at: 0, counts: {}, active: 0, hostCount: 0, hosts: [] });
  display.progress({
    at: 1000,
    counts: { pages: 20, 'requests.queued': 25, 'requests.ended': 20, 'items.a.valid': 7 },
    active: 0,
    hostCount: 1,
    hosts,
  });
  display.log('warn', 'look');
  display.close();
  const live = '20 pages (20/s), 5 pending, 7 items\n  a.test: 0 in flight, delay 1s, waiting for 1m (paused: H…\n';
  expect(terminal.read()).toBe(
    `0 pages (0.0/s), 0 pending, 0 items\n\x1b[1F\x1b[J${live}\x1b[2F\x1b[Jlook\n${live}\x1b[2F\x1b[J`,
  );
});
