import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Resolver } from '../../src/extract/resolver.js';
import { page } from './page.js';

const urlsOf = (links) => links.map(({ url }) => url.replace('http://shop.test', ''));

describe('links', () => {
  test('are the http(s) targets of a and area, and a bad one is counted', () => {
    const counted = [];
    const html = `<a href=" \n/a\tb " rel="NoFollow  next"> A <b>b</b></a><a href="http://[bad">x</a><a name=x></a>
      <a href="mailto:a@b.test"></a><a href="javascript:go()"></a><area href="../c?d=1&amp;e&copy=2#f">
      <a href="//bücher.test/"></a><a href="https://a_b.test/Ab?b=%E9"></a>`;
    const links = page(html, { count: (name) => counted.push(name) }).links();
    expect(links[0]).toEqual({ url: 'http://shop.test/ab', text: 'A b', rel: ['nofollow', 'next'] });
    expect(urlsOf(links.slice(1))).toEqual([
      '/c?d=1&e&copy=2#f',
      'http://xn--bcher-kva.test/',
      'https://a_b.test/Ab?b=%E9',
    ]);
    expect(counted).toEqual(['links.invalid']);
  });

  test('may be limited to regions, or to the links that a selector matches', () => {
    const response = page('<nav><div><a href=/1></a></div></nav><a class=next href=/2></a><a href=/3></a>');
    expect(urlsOf(response.links('nav, div, .next'))).toEqual(['/1', '/2']);
  });

  test.each([
    [`<!-- <base href=/no/> --><base target=x>${' '.repeat(6000)}<base href=/yes/><base href=/no/>`, '/yes/x'],
    ['<template><base href=/no/></template>', '/dir/x'],
    ['<base href="http://[bad">', '/dir/x'],
    ['<base href="javascript:void(0)">', '/dir/x'],
    ['<base href="https://cdn.test">', 'https://cdn.test/x'],
  ])('go by the first parsed base: %#', (head, expected) => {
    expect(urlsOf(page(`${head}<a href=x>`).links())).toEqual([expected]);
  });

  test("have their query in the page's encoding, and the rest in UTF-8", () => {
    const body = Buffer.from('<meta charset=gbk><a href="/\xd6\xd0?q=\xd6\xd0&#x2603; #\xd6\xd0">', 'latin1');
    expect(urlsOf(page(body).links())).toEqual(['/%E4%B8%AD?q=%D6%D0%26%239731%3B%20#%E4%B8%AD']);
  });

  test('resolve as new URL() does', () => {
    const bases = [
      'http://a.test/b/c.html?d/e#f',
      'https://u:p@a.test:8/',
      'HTTP://A.test',
      'file:///a/b',
      'about:blank',
    ];
    const pieces = [
      ...'/./?#:@\\ \n\'"%|^[`{é-_~!',
      '..',
      '%2e',
      'a',
      'b',
      'http:',
      '//',
      'http://a.test',
      'http://a.test/',
    ];
    const hrefs = fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((parts) => parts.join(''));
    const parsed = (href, base) => {
      try {
        return new URL(href, base).href;
      } catch {
        return undefined;
      }
    };
    const property = fc.property(fc.constantFrom(...bases), hrefs, (base, href) => {
      expect(new Resolver(base, 'utf-8').resolve(href)).toBe(parsed(href, base));
    });
    fc.assert(property, { seed: 7, numRuns: Number(process.env.SOUP_RUNS ?? 10_000) });
  }, 60_000);
});

describe('follow', () => {
  const response = page('<a href=1>/text</a><a href="tel:1"></a><a>none</a><a href="http://[">x</a><img src=/i.png>');

  test('takes a URL, a link or a selection', () => {
    const selections = [
      response.css('a'),
      response.css('img::attr(src)'),
      response.xpath('//a/@href'),
      response.xpath('//a/text()'),
    ];
    const targets = ['?p=2', new URL('https://b.test'), response.links()[0], ...selections];
    const expected = ['/dir/page.html?p=2', 'https://b.test/', '/dir/1', '/dir/1', '/i.png', '/dir/1', '/text'];
    expect(urlsOf(targets.map((target) => response.follow(target)))).toEqual(expected);
    expect(urlsOf(response.followAll(targets))).toEqual(expected);
  });

  test('marks what cannot be fetched, and passes the callback and options on', () => {
    const callback = () => {};
    const drafts = response.followAll('a', callback, { data: 1 });
    expect(drafts.map(({ skipped }) => skipped)).toEqual([undefined, 'not-http', 'missing', 'invalid']);
    expect(drafts[0]).toMatchObject({ callback, data: 1 });
    expect([undefined, null, response.css('b')].map((target) => response.follow(target).skipped)).toEqual(
      Array(3).fill('missing'),
    );
  });

  test('says what to do about a wrong target', () => {
    expect(() => response.follow(['/a'])).toThrow('use followAll()');
    expect(() => response.followAll(response.links()[0])).toThrow('use follow()');
    expect(() => response.followAll('/page/2')).toThrow('follow() for a URL');
  });
});

test.each([
  ['<meta content="0; URL=\'next\' " HTTP-EQUIV=Refresh>', '/dir/next'],
  ['<base href=/b/><meta http-equiv="refresh" content="5,next">', '/b/next'],
  ['<meta http-equiv=refresh content=soon><meta http-equiv=refresh content="0.5;url = /a?b&amp;c">', '/a?b&c'],
  ['<meta http-equiv=refresh content=0>', '/dir/page.html'],
  ['<meta http-equiv=refresh content=30>', undefined],
  ['<meta http-equiv=refresh content="30; url=page.html">', undefined],
  ['<meta http-equiv=refresh content="0; url=#top">', undefined],
  ['<meta http-equiv=refresh content="1800; url=/logout">', undefined],
  ['<meta http-equiv=refresh content="0; url=javascript:go()">', undefined],
  ['<noscript><meta http-equiv=refresh content="0; url=/a"></noscript>', undefined],
  ['<body><noscript><meta http-equiv=refresh content="0; url=/a"></noscript>', undefined],
  ['<!-- <meta http-equiv=refresh content="0; url=/a"> -->', undefined],
])('refreshUrl() of %s', (html, expected) => {
  expect(page(html).refreshUrl()).toBe(expected && `http://shop.test${expected}`);
});

test('the Refresh header counts on any body', () => {
  expect(page('{}', { type: 'application/json', headers: { refresh: '0;url=/a' } }).refreshUrl()).toBe(
    'http://shop.test/a',
  );
});

test('canonicalUrl() is http(s) or nothing', () => {
  expect(page('<link rel=Canonical href=/c>').canonicalUrl()).toBe('http://shop.test/c');
  expect(page('', { headers: { link: '</h>; rel="canonical"' } }).canonicalUrl()).toBe('http://shop.test/h');
  expect(page('<link rel=canonical href="file:///c">').canonicalUrl()).toBeUndefined();
});

test.each([
  ['<meta name=ROBOTS content="noindex,NOFOLLOW">', '', true],
  ['<meta name=robots content=none>', '', true],
  ['<meta name=robots content="max-image-preview: none">', '', false],
  ['<meta name=otherbot content=nofollow>', '', false],
  ['', 'noindex, nofollow', true],
  ['', 'otherbot: noindex, nofollow', false],
  ['', 'otherbot: noindex, spinneret: nofollow', true],
])('nofollow of %j with the header %j', (html, header, expected) => {
  expect(page(html, { headers: { 'x-robots-tag': header } }).nofollow).toBe(expected);
});

test('forms, structured data and paging are methods of a response', () => {
  const response = page(
    `<meta property=og:title content=T><script type=application/ld+json id=d>{"@type":"Book"}</script>
    <p itemscope><b itemprop=n>1</b></p><table><tr><th>A<tr><td>1</table><form action=/s><input name=q value=1></form>`,
    {
      headers: { link: '</2>; rel=next' },
    },
  );
  expect([response.jsonLd('Book'), [response.scriptJson('d')]]).toEqual(Array(2).fill([{ '@type': 'Book' }]));
  expect([response.openGraph(), response.microdata()[0].properties, response.table()]).toEqual([
    { 'og:title': 'T' },
    { n: ['1'] },
    [{ A: '1' }],
  ]);
  expect(urlsOf([response.submit('form'), ...response.followNext('link')])).toEqual(['/s?q=1', '/2']);
});
