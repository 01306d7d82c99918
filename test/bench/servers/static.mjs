// Serves `shop WARES` or `folder DIR` from memory, gzipped ahead of time so that the server costs next to nothing.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { shelfCount, shelfPage, warePage } from './wares.mjs';

const [kind, what] = process.argv.slice(2);
const files = new Map();
const add = (path, body, html = true) =>
  files.set(path, {
    body: Buffer.from(gzipSync(body, { level: 1 })),
    type: html ? 'text/html; charset=utf-8' : 'text/plain',
  });

if (kind === 'shop') {
  const wares = Number(what);
  for (let id = 1; id <= wares; id++) add(`/ware/${id}`, warePage(id, wares));
  for (let shelf = 1; shelf <= shelfCount(wares); shelf++) add(`/shelf/${shelf}`, shelfPage(shelf, wares));
} else {
  for (const name of readdirSync(what, { recursive: true })) {
    const path = join(what, name);
    if (statSync(path, { throwIfNoEntry: false })?.isFile())
      add(`/${name}`, readFileSync(path), name.endsWith('.html'));
  }
}

const server = createServer((request, response) => {
  const file = files.get(request.url.split('?')[0]);
  if (!file) return response.writeHead(404, { 'content-type': 'text/html' }).end();
  response
    .writeHead(200, { 'content-type': file.type, 'content-encoding': 'gzip', 'content-length': file.body.length })
    .end(file.body);
});
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
