import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';

/**
 * A site on loopback that closes with the test. A route is HTML, `{ status, headers, body, json }`, or a function
 * of the request that gives either. `*` takes every other path, but for robots.txt. The rest are 404s.
 */
export async function serve(routes, host = '127.0.0.1') {
  const requests = [];
  let active = 0;
  const server = createServer(async (incoming, outgoing) => {
    const { pathname, searchParams: query } = new URL(incoming.url, 'http://site');
    const { method, headers, url: path } = incoming;
    const request = { method, headers, path, query, at: performance.now(), active: ++active, body: '', outgoing };
    request.nth = requests.filter((earlier) => earlier.path === path).length + 1;
    requests.push(request);
    for await (const chunk of incoming.iterator({ destroyOnReturn: false })) request.body += chunk;
    const route = routes[path] ??
      routes[pathname] ??
      (pathname === '/robots.txt' ? undefined : routes['*']) ?? { status: 404 };
    const given = typeof route === 'function' ? await route(request) : route;
    active--;
    if (given === undefined) return;
    const answer = typeof given === 'string' ? { body: given } : given;
    const type = 'json' in answer ? 'application/json' : 'text/html; charset=utf-8';
    outgoing.writeHead(answer.status ?? 200, { 'content-type': type, ...answer.headers });
    outgoing.end('json' in answer ? JSON.stringify(answer.json) : answer.body);
  });
  server.on('clientError', (_, socket) => socket.destroy());
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const { port } = server.address();
  return {
    url: `http://${host}:${port}`,
    port,
    routes,
    requests,
    /** The paths asked for, in order, without robots.txt. */
    paths: () => requests.map(({ path }) => path).filter((path) => path !== '/robots.txt'),
    hits: (path) => requests.filter((request) => request.path === path),
  };
}

export const links = (...paths) => paths.map((path) => `<a href="${path}">${path}</a>`).join('\n');

export const redirect = (location, status = 302, headers = {}) => ({ status, headers: { location, ...headers } });
