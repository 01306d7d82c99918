import { makeResponse } from '../../src/extract/response.js';

/** A response with this body, as a callback would get it. */
export function pageOf(body, { headers = {}, ...sent } = {}) {
  const url = 'https://shop.test/dir/page?old=1';
  const request = { url, method: 'GET', headers: {}, callback: 'parse', priority: 0, depth: 0, ...sent.request };
  const fetched = { url: request.url, status: 200, body: Buffer.from(body) };
  return makeResponse({ ...fetched, headers: { 'content-type': 'text/html; charset=utf-8', ...headers } }, request);
}
