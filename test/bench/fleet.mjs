// One worker against four, each at the same concurrency, on slow hosts. Run `npm run build` first.
//   node test/bench/fleet.mjs [--seconds 20] [--concurrency 16] [--latency 500] [--hosts 200]
// It starts its own PostgreSQL and Redis. The hosts are 127.0.1.N, which Linux has and macOS has to be given.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import pg from 'pg';

const root = fileURLToPath(new URL('../..', import.meta.url));
const defaults = { seconds: 20, concurrency: 16, latency: 500, hosts: 200, warmup: 8 };
const options = Object.fromEntries(
  Object.entries(defaults).map(([name, value]) => [name, { type: 'string', default: `${value}` }]),
);
const { seconds, concurrency, latency, hosts, warmup } = Object.fromEntries(
  Object.entries(parseArgs({ options }).values).map(([name, value]) => [name, Number(value)]),
);
const HOST_CONCURRENCY = 2;

const dir = mkdtempSync(join(tmpdir(), 'spinneret-bench-'));
const support = join(dir, 'servers.mjs');
const source = join(root, 'test/support/servers.ts');
await build({
  entryPoints: [source],
  outfile: support,
  format: 'esm',
  define: { 'import.meta.url': JSON.stringify(pathToFileURL(source)) },
});
const { startPostgres, startRedis } = await import(pathToFileURL(support));

let peak = 0;
const sites = await Promise.all(
  Array.from({ length: hosts }, async (_, index) => {
    let open = 0;
    const server = createServer(async ({ url }, response) => {
      if (url === '/robots.txt') return response.writeHead(404).end();
      peak = Math.max(peak, ++open);
      await sleep(latency);
      open--;
      const n = Number(url.slice(1));
      response.writeHead(200, { 'content-type': 'text/html' });
      response.end(`<h1>Page ${n}</h1><a href="/${2 * n + 1}">left</a><a href="/${2 * n + 2}">right</a>`);
    });
    await once(server.listen(0, `127.0.1.${index + 1}`), 'listening');
    return server;
  }),
);
mkdirSync(join(dir, 'spiders'));
writeFileSync(
  join(dir, 'spiders/slow.ts'),
  `import { Spider } from 'spinneret';
export default class extends Spider {
  startUrls = ${JSON.stringify(sites.map((site) => `http://${site.address().address}:${site.address().port}/0`))};
  *parse(response) {
    yield { url: response.url, title: response.css('h1').text() };
    yield* response.followAll('a');
  }
}`,
);
const config = { concurrency, hostConcurrency: HOST_CONCURRENCY, delay: 0, autoThrottle: false, logLevel: 'warn' };
writeFileSync(join(dir, 'spinneret.config.ts'), `export default ${JSON.stringify(config)};`);

/** Pages committed a second, once the workers have shared out the shards. */
async function rate(count) {
  const [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
  const env = { ...process.env, SPINNERET_DATABASE: postgres.url, SPINNERET_REDIS: redis.url };
  const start = (...args) => {
    const child = spawn(process.execPath, [join(root, 'bin/spinneret.js'), ...args], {
      cwd: dir,
      env,
      stdio: 'ignore',
    });
    return Object.assign(child, { done: once(child, 'close') });
  };
  const workers = Array.from({ length: count }, () => start('worker'));
  const client = new pg.Client(postgres.url);
  try {
    const [code] = await start('crawl', 'slow', '--fleet', '--detach').done;
    if (code !== 0) throw new Error(`The task could not be submitted: exit code ${code}.`);
    await client.connect();
    const pages = async () =>
      Number((await client.query("SELECT count(*) FROM requests WHERE state = 'done'")).rows[0].count);
    while ((await pages()) === 0) {
      if (workers.some(({ exitCode }) => exitCode !== null)) throw new Error('A worker has exited.');
      await sleep(100);
    }
    await sleep(warmup * 1000);
    const [before, began] = [await pages(), performance.now()];
    await sleep(seconds * 1000);
    return (1000 * ((await pages()) - before)) / (performance.now() - began);
  } finally {
    for (const worker of workers) worker.kill('SIGKILL');
    await Promise.all([client.end(), ...workers.map(({ done }) => done)]);
    await Promise.all([postgres.stop(), redis.stop(), sleep(latency)]);
  }
}

try {
  console.log(
    `${hosts} hosts that answer in ${latency} ms, concurrency ${concurrency} a worker, ${availableParallelism()} cores`,
  );
  const one = await rate(1);
  console.log(`1 worker:  ${one.toFixed(1)} pages/s, of a possible ${((1000 * concurrency) / latency).toFixed(1)}`);
  const four = await rate(4);
  console.log(`4 workers: ${four.toFixed(1)} pages/s, ${(four / one).toFixed(2)} times as many`);
  console.log(`The most requests at one host at once: ${peak}, of ${HOST_CONCURRENCY} allowed`);
  process.exitCode = Number(four / one < 3.5 || peak > HOST_CONCURRENCY);
} finally {
  for (const site of sites) site.close().closeAllConnections();
  rmSync(dir, { recursive: true, force: true });
}
