// Does a benchmark's job with Crawlee, keeping nothing but the rows: node with-crawlee.mjs JOB URL OUT
import { writeFileSync } from 'node:fs';
import { CheerioCrawler, Configuration, LogLevel, log } from 'crawlee';

const [job, url, out] = process.argv.slice(2);
const rows = [];

const handlers = {
  async shop({ $, request, enqueueLinks }) {
    if (request.label !== 'ware') await enqueueLinks({ selector: 'a.shelf' });
    else {
      const story = [...$('#story p')].map((paragraph) => $(paragraph).text()).join(' ');
      const left = Number.parseInt($('span.left').text(), 10);
      rows.push({
        code: $('#ware').attr('data-code'),
        name: $('h1').text(),
        cost: $('span.cost').text().slice(1),
        left,
        story,
      });
    }
    await enqueueLinks({ selector: 'a.ware', label: 'ware' });
  },
  async docs({ $, request, contentType, enqueueLinks }) {
    if (contentType.type !== 'text/html') return void rows.push({ url: request.url });
    rows.push({ url: request.url, title: $('title').first().text() });
    await enqueueLinks();
  },
};

log.setLevel(LogLevel.ERROR);
const options = { minConcurrency: 32, maxConcurrency: 32, useSessionPool: false, additionalMimeTypes: ['*/*'] };
await new CheerioCrawler(
  { ...options, requestHandler: handlers[job] },
  new Configuration({ persistStorage: false }),
).run([url]);
writeFileSync(out, rows.map((row) => `${JSON.stringify(row)}\n`).join(''));
