// Checks the fast parser and selectors against Cheerio on parse5, over every page in a folder.
// Usage: npm run build && node test/bench/tree-check.mjs [FOLDER]     The default is Debian's python3.11-doc.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { load } from 'cheerio';
import { scan } from '../../dist/src/extract/html/scanner.js';
import { makeResponse } from '../../dist/src/extract/response.js';

const SELECTORS = [
  ...[
    'title',
    'h1, h2',
    'pre',
    'p > code',
    'div.body section p',
    '#searchbox',
    '.reference.internal',
    'dl.py > dt[id]',
  ],
  ...['table > tbody > tr > td', 'a[href^="https://"]', 'link[rel=next]', 'svg path', 'ul ul li', 'footer *'],
  ...['dt + dd', 'tr:nth-child(2) td', 'section:has(> h2) > p:first-of-type', 'a:not(.reference)'],
];

const tidy = (text) => text.replace(/\s+/g, ' ').trim();

function differences(body, url) {
  const fetched = { url, status: 200, headers: { 'content-type': 'text/html' }, body };
  const response = makeResponse(fetched, { url });
  const $ = load(body.toString(), { scriptingEnabled: false });
  const tree = $.html('html');
  $('script, style').empty();
  const links = $('a[href], area[href]')
    .toArray()
    .map((a) => ({ url: new URL(a.attribs.href, url).href, text: tidy($(a).text()) }))
    .filter((link) => /^https?:/.test(link.url));

  const pairs = [
    ['links', response.links().map(({ url, text }) => ({ url, text })), links],
    ...SELECTORS.map((selector) => {
      const [ours, theirs] = [response.css(selector), $(selector).toArray()];
      const expected = [theirs.map((node) => tidy($(node).text())), theirs.flatMap((node) => node.attribs.class ?? [])];
      return [selector, [ours.texts(), ours.attrs('class')], expected];
    }),
    ['tree', response.css('html').html(), tree],
  ];
  return pairs.filter(([, ours, theirs]) => !isDeepStrictEqual(ours, theirs)).map(([name]) => name);
}

const folder = process.argv[2] ?? '/usr/share/doc/python3.11/html';
const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.html'));
let [fast, wrong] = [0, 0];
for (const file of files) {
  const body = readFileSync(join(folder, file));
  if (scan(body, body.toString('latin1'))) fast++;
  else console.log(`${file}: went to parse5`);
  const found = differences(body, new URL(file, 'http://docs.test/3/').href);
  if (found.length > 0) console.log(`${file}: differs in ${found.join('; ')}`);
  wrong += Math.sign(found.length);
}
console.log(`${files.length} pages, ${fast} on the fast path, ${wrong} with differences`);
process.exitCode = wrong > 0 || files.length === 0 ? 1 : 0;
