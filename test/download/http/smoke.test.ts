import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { httpTransport } from '../../../src/download/http/index.js';

test('fetches zipped pages from a Node server over one connection', async () => {
  let connections = 0;
  const server = createServer((request, response) => {
    response.setHeader('content-encoding', 'gzip');
    response.end(gzipSync(request.url));
  }).on('connection', () => connections++);
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const transport = httpTransport({ connectTimeout: 0, readTimeout: 0, timeout: 0, maxBytes: 1e6 });
  const context = { signal: new AbortController().signal, sent() {}, allowsPrivate: () => true };
  for (const path of ['/a', '/b?c']) {
    const url = `http://127.0.0.1:${server.address().port}${path}`;
    const { body } = await transport.fetch({ url, method: 'GET', headers: {}, idempotent: true }, context);
    expect(String(body)).toBe(path);
  }
  expect(connections).toBe(1);
  await transport.close();
  server.close();
});
