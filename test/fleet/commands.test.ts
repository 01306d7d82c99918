import { describe, expect, test } from 'vitest';
import { lacks, startMinio } from '../support/servers.js';
import { servers, stage, web } from './stage.js';

describe.skipIf(lacks('the commands on PostgreSQL', 'postgres', 'redis', 'minio'))(
  'on PostgreSQL',
  { timeout: 300_000 },
  () => {
    const both = servers();

    test('db copy, and a detached task, from the command line', async () => {
      const site = await web(3);
      const fleet = await stage(both);
      const crawl = ['crawl', 'pages', `urls=${site.start}`];
      await fleet.cli(crawl);
      const copied = await fleet.cli(['db', 'copy', '--json'], fleet.env);
      expect(JSON.parse(copied.stdout).tables).toMatchObject({ runs: 1, items: 3 });
      const detached = await fleet.cli([...crawl, '--fleet', '--detach', '--json'], fleet.env);
      expect([detached.code, JSON.parse(detached.stdout).state]).toEqual([0, 'queued']);
      expect(await fleet.cli(['worker'])).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('needs PostgreSQL and Redis'),
      });
    });

    test('every command that reads the store works on what a fleet has put in PostgreSQL and S3', async ({
      onTestFinished,
    }) => {
      const minio = await startMinio();
      onTestFinished(minio.stop);
      const site = await web(12);
      const fleet = await stage(both, { snapshots: 's3://pages', s3: minio.settings });
      const { Client } = await import('minio');
      await new Client({ ...minio.settings, endPoint: '127.0.0.1', port: minio.port, useSSL: false }).makeBucket(
        'pages',
      );
      await fleet.join();
      const urls = `urls=${site.start}`;
      await fleet.submit(site.start);
      site.intercept = ({ path }) => ({ '/1': '<h1>Changed</h1>', '/11': { status: 404 } })[path];
      const crawled = await fleet.cli(['crawl', 'pages', urls, '--fleet', '--json', '-o', 'out.jsonl'], fleet.env);
      expect(JSON.parse(crawled.stdout)).toMatchObject({ runId: 2, exitCode: crawled.code, items: { changed: 1 } });
      expect(await fleet.sql('SELECT DISTINCT place, body FROM snapshots')).toEqual([
        { place: 's3://pages', body: null },
      ]);

      const page = `${site.url}/1`;
      const commands = [
        ['runs', /pages/],
        ['rejects pages', /0 rejects/],
        ['report pages', /Run 2/],
        ['failed pages --all', /\/11/],
        ['accept pages', /run 2/i],
        ['changes pages --since 1', /Changed/],
        [`history pages ${page}`, /Page 1/],
        ['export pages --format csv -o -', /Changed/],
        ['export pages --changes --since 7d -o -', /Changed/],
        [`replay pages ${urls}`, /pages/],
        [`fixture pages ${page}`, /fixture/i],
        [`snapshots show ${page}`, /Changed/],
        [`snapshots diff ${page}`, /Changed/],
        [`snapshots pin ${page} --until 1d`, /pinned/i],
        ['snapshots verify', /snapshots/],
        ['snapshots export pages -o pages.warc.gz', /pages.warc.gz/],
        ['snapshots prune -s keepPages=1ms', /./],
        ['watch --once', /1 worker/],
        ['alerts list', /./],
        ['token create --tenant acme', /acme/],
        ['token list', /acme/],
      ];
      const wrong = [];
      for (const [line, expected] of commands) {
        const { code, stdout, stderr } = await fleet.cli(line.split(' '), fleet.env);
        if (code !== 0 || !expected.test(stdout + stderr)) wrong.push(`${line}: ${code} ${stdout}${stderr}`);
      }
      expect(wrong).toEqual([]);
    });
  },
);
