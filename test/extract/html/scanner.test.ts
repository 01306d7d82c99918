import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseExactly } from '../../../src/extract/html/exact.js';
import { nodesOf } from '../../../src/extract/html/nodes.js';
import { scan } from '../../../src/extract/html/scanner.js';
import { NAMES } from '../../../src/extract/html/tags.js';
import { page } from '../page.js';

const RUNS = Number(process.env.SOUP_RUNS ?? 3000);

function shape(node) {
  const label = [node.type, node.name, node.namespace, node.data, node.attribs && Object.entries(node.attribs)];
  return `${JSON.stringify(label.filter(Boolean))}(${node.children?.map(shape).join('') ?? ''})`;
}

function fastShape(html) {
  const bytes = Buffer.from(html);
  const outline = scan(bytes, bytes.toString('latin1'));
  return outline && shape(nodesOf(outline)[0]);
}

const ATTRIBUTES = ['', '', '', ' class="x y"', ' id=z', ' CLASS=\'y\tz\' class="x"', ' href="/a?b&amp;c&copy=1"', '/'];
const ODD_ATTRIBUTES = [
  ' type=hidden',
  ' a = "é>" b',
  ' =x/y',
  ' viewbox="0" xlink:href=#a',
  ' a=b/',
  ' a="\r\n"b=',
  ' / ',
];
const TEXTS = ['x', ' ', '\n', '\r\n', ' é ', '&amp;', '&notit;', '&#32;', '< ', '<3', '>', '<!--c-->'];
const ODD_TEXTS = [
  '<!-->',
  '<!--->',
  '<!--a--!>',
  '<!--a--b--->',
  '<!--!>',
  '<?x?>',
  '<!x>',
  '</>',
  '<![CDATA[x]]>',
  '<',
];
const WHOLE = ['<script>a<b</script>', '<style>p>a{}</style >', '<title>a&lt;<b></title>', '<textarea>\nx</textarea>'];
const STARTS = ['', '<!DOCTYPE html>', '<!doctype html public "-//W3C//DTD HTML 4.01 Transitional//EN">', '<body>'];

const THEMES = {
  'any tag': [...NAMES, 'my-tag', 'DIV', 'é'].join(' '),
  'blocks and formatting': 'p div li ul dd dt h1 h2 a b i font span button pre br form object nobr',
  tables: 'table table tr tr td td th tbody thead caption colgroup col p b a form input template',
  'the head and the end': 'html head body meta noscript template p b br link',
  'selects and ruby': 'select option optgroup hr ruby rt rb rtc rp b td',
  'SVG and MathML': 'svg svg math g path title mi foreignObject linearGradient a p template td style',
};

function soup(names, start = '') {
  const name = fc.constantFrom(...names.split(' '));
  const attributes = fc.constantFrom(...ATTRIBUTES, ...ATTRIBUTES, ...ODD_ATTRIBUTES);
  const piece = fc.oneof(
    { weight: 20, arbitrary: fc.tuple(name, attributes).map(([tag, rest]) => `<${tag}${rest}>`) },
    { weight: 10, arbitrary: name.map((tag) => `</${tag}>`) },
    { weight: 9, arbitrary: fc.constantFrom(...TEXTS) },
    { weight: 2, arbitrary: fc.constantFrom(...ODD_TEXTS, ...WHOLE, '<!doctype html>') },
  );
  const pieces = fc.array(piece, { maxLength: 22, size: 'max' });
  return fc.tuple(fc.constantFrom(...STARTS, start), pieces).map(([first, rest]) => first + rest.join(''));
}

describe('the fast parser builds the tree that parse5 builds, or declines', () => {
  test.each(Object.keys(THEMES))('%s', { timeout: 120_000 }, (theme) => {
    let built = 0;
    const property = fc.property(soup(THEMES[theme], theme === 'tables' ? '<table><td>' : ''), (html) => {
      const fast = fastShape(html);
      if (fast === undefined) return;
      built++;
      expect(fast).toBe(shape(parseExactly(html)));
    });
    fc.assert(property, { seed: 7, numRuns: RUNS });
    expect(built).toBeGreaterThan(RUNS / 4);
  });
});

test('both parsers select the same from tag soup', { timeout: 60_000 }, () => {
  const selectors = [
    '*',
    'p > b',
    'div a, li',
    '.x.y',
    '#z *',
    '[href^="/a?b&c"]',
    'p::text',
    'div ::text',
    '::attr(class)',
    ':nth-child(2) > :first-child',
    'p:nth-of-type(2), b:first-of-type',
    ':not(p, .x)',
  ];
  const read = (response) => [
    response.links(),
    selectors.map((selector) => [response.css(selector).texts(), response.css('div, p').css(selector).attrs('class')]),
  ];
  const property = fc.property(soup('p div li a b span template svg'), (html) => {
    expect(read(page(html))).toEqual(read(page(html, { htmlParser: 'browser' })));
  });
  fc.assert(property, { seed: 7, numRuns: RUNS / 10 });
});

test.each([
  '<!DOCTYPE html>\r\n<html><head><noscript><img src=x></noscript></head>\n<script>a</script>\n<body></body></html>\n<!-- cached -->\n',
  '<ul><li>a<li><p>b<p><b>c<li>d</ul><table><form><input type=hidden><tr><td>a<td>b<tr><th>c</table>',
  '<svg viewBox="0 0 1 1"><title>t</title><path d="M0"/></svg><template><p>a</template><select><option>a<option>b</select>',
  `${'<div><span>'.repeat(400)}deep`,
])('everyday sloppiness needs no parse5: %#', (html) => {
  expect(fastShape(html)).toBe(shape(parseExactly(html)));
});
