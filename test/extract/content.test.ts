import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { page } from './page.js';

const bytes = (text) => Buffer.from(text, 'latin1');
const charset = (label) => ({ type: `text/html; charset=${label}` });
const GBK = '<p>\xd6\xd0';

describe('decoding', () => {
  test.each([
    [
      'a BOM beats the override and the header',
      '\xef\xbb\xbf\xc3\xa9',
      { ...charset('windows-1251'), encoding: 'gbk' },
      'é',
    ],
    ['a UTF-16 BOM', '\xff\xfe<\0p\0>\0\xe9\0', charset('utf-8'), 'é'],
    ['the override beats the header', GBK, { ...charset('utf-8'), encoding: 'gbk' }, '中'],
    ['the header beats the page', `<meta charset=utf-8>${GBK}`, charset('"GBK"'), '中'],
    ['meta charset', `<meta charset=gbk>${GBK}`, {}, '中'],
    ['http-equiv, in any order', `<META content='text/html; charset=gbk' HTTP-EQUIV=Content-Type>${GBK}`, {}, '中'],
    ['content without http-equiv is no declaration', '<meta content="charset=gbk">\xc2\xa3', {}, '£'],
    [
      'a meta in a comment or a script',
      '<!-- <meta charset=gbk> --><script>"<meta charset=gbk>"</script>\xc2\xa3',
      {},
      '£',
    ],
    ['a meta late in the head', `<head><style>${' '.repeat(6000)}</style><meta charset=gbk>${GBK}`, {}, '中'],
    ['a meta late in the body', `<p>${' '.repeat(2000)}<meta charset=gbk>\xc2\xa3`, {}, '£'],
    ['an unknown label is skipped', `<meta charset=nope><meta charset=gbk>${GBK}`, charset('ISO-88509-1'), '中'],
    ['a meta cannot mean UTF-16', '<meta charset=utf-16>\xc2\xa3', {}, '£'],
    ['x-user-defined in a meta', '<meta charset=x-user-defined>\x80', {}, '€'],
    ['the XML declaration', `<?xml version="1.0" encoding="gbk"?>${GBK}`, {}, '中'],
    ['undeclared UTF-8', '\xc2\xa3', {}, '£'],
    ['undeclared UTF-8 that was cut short', '\xc2\xa3\xc2\xa3\xc2\xa3\xc2', {}, '£££\ufffd'],
    ['undeclared legacy bytes', 'caf\xe9 \x80', {}, 'café €'],
    ['gb2312 is gb18030', '\x95\x32\x82\x36', charset('gb2312'), '𠀀'],
    ['iso-8859-1 is windows-1252', '\x80\x92', charset('iso-8859-1'), '€’'],
    ["Shift_JIS with Microsoft's additions", '\x87\x40\xfb\xfc', charset('Shift_JIS'), '①髙'],
    ['a rendered page', '<meta charset=gbk>\xc2\xa3', { ...charset('gbk'), encoding: 'gbk', rendered: true }, '£'],
  ])('%s', (_, body, options, expected) => {
    const response = page(bytes(body), options);
    expect(response.css('body').text()).toBe(expected);
    expect(response.text.endsWith(expected)).toBe(true);
    expect(response.text).not.toContain('\ufeff');
  });

  test('XML and JSON', () => {
    const feed = page(bytes('<?xml version="1.0" encoding="windows-1251"?><a>\xe4\xe0</a>'), { type: 'text/xml' });
    expect([feed.encoding, feed.css('a').text()]).toEqual(['windows-1251', 'да']);
    const type = 'application/json';
    expect(page('\ufeff["é"]', { type }).json()).toEqual(['é']);
    expect(page(Buffer.from('["é"]', 'utf16le'), { type }).json()).toEqual(['é']);
    expect(page('["<meta charset=gbk>é"]').json()).toEqual(['<meta charset=gbk>é']);
  });

  test('an unknown override is refused', () => {
    expect(() => page('x', { encoding: 'utf-9' }).text).toThrow(/"utf-9" is unknown/);
  });
});

test.each([
  ['application/json', '{"a":"<p>x</p>"}', 0],
  ['text/html', '{"a":"<p>x</p>"}', 0],
  ['text/html', '%PDF-1.4 <p>x</p>', 0],
  ['text/plain', 'Write <p>x</p>', 0],
  ['image/png', '\0\0<p>x</p>', 0],
  [null, 'plain words', 0],
  ['text/html', '[notice] <p>x</p>', 1],
  ['text/plain', '<!DOCTYPE html><p>x', 1],
  ['application/octet-stream', '\n<!-- a --><html><p>x', 1],
  [null, '<p>x', 1],
  [null, 'Warning: oops <html><p>x', 1],
  ['application/xhtml+xml', '<html xmlns="http://www.w3.org/1999/xhtml"><script/><p>x&nbsp;</p></html>', 1],
  ['image/svg+xml', '<svg><p/></svg>', 1],
])('%s with %j has %i paragraphs', (type, body, count) => {
  const response = page(body, { type });
  expect([response.css('p').length, response.xpath('//p').length, response.$('p').length]).toEqual([
    count,
    count,
    count,
  ]);
});

test('a feed that is served as HTML is still XML', () => {
  expect(page('<?xml version="1.0"?><rss><link>/a</link></rss>').css('link').text()).toBe('/a');
});

test('json() names the URL and shows how the body starts', () => {
  expect(() => page('<html>\x1b[2JBlocked').json()).toThrow(
    /shop\.test\/dir\/page\.html.*starts: <html>\\u001b\[2JBlocked/,
  );
  expect(() => page('').json()).toThrow('It is empty');
  const schema = z.object({ n: z.number() });
  expect(page('{"n":1}').json(schema)).toEqual({ n: 1 });
  expect(() => page('{"n":"1"}').json(schema)).toThrow(/page\.html does not fit the schema: n: .*number/);
});

test('with() reads a new body afresh, and leaves the original alone', () => {
  const first = page('<p>one');
  expect(first.css('p').text()).toBe('one');
  expect(
    first
      .with({ body: Buffer.from('<p>two') })
      .css('p')
      .text(),
  ).toBe('two');
  expect([first.with({ snapshotId: 'a' }).snapshotId, first.snapshotId]).toEqual(['a', undefined]);
});
