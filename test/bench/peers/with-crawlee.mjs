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
  async docs({ $, request, contentType, addRequests }) {
    if (contentType.type !== 'text/html') return void rows.push({ url: request.url });
    rows.push({ url: request.url, title: $('title').first().text() });
    // A set, since a Request for each of many links to one page would cost Crawlee more than it need.
    const hrefs = new Set([...$('a[href]')].map((link) => link.attribs.href.split('#')[0]));
    const targets = [...hrefs]
      .map((href) => URL.parse(href, request.url))
      .filter((target) => target?.origin === new URL(url).origin);
    await addRequests(targets.map(String));
  },
};

log.setLevel(LogLevel.ERROR);
const options = { minConcurrency: 32, maxConcurrency: 32, useSessionPool: false, additionalMimeTypes: ['*/*'] };
await new CheerioCrawler(
  { ...options, requestHandler: handlers[job] },
  new Configuration({ persistStorage: false }),
).run([url]);
writeFileSync(out, rows.map((row) => `${JSON.stringify(row)}\n`).join(''));
