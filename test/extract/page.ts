import { makeResponse } from '../../src/extract/response.js';

/** A response with this body. `type: null` sends no Content-Type. */
export function page(body, { url = 'http://shop.test/dir/page.html', type = 'text/html', headers = {}, ...rest } = {}) {
  const { encoding, rendered, ...options } = rest;
  const all = { ...(type === null ? {} : { 'content-type': type }), ...headers };
  const request = { url, method: 'GET', headers: {}, callback: 'parse', priority: 0, depth: 0, encoding };
  return makeResponse({ url, status: 200, headers: all, body: Buffer.from(body), rendered }, request, options);
}
