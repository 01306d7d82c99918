// Faults of text, links and forms, each through a real socket and a whole crawl.
import { gzipSync } from 'node:zlib';
import { request } from 'spinneret';
import { expect, test } from 'vitest';
import { project } from '../support/project.js';
import { serve } from '../support/site.js';
import { spider } from '../support/spiders.js';

/** Text as Latin-1, so that `\xNN` is that byte. */
const bytes = (text) => Buffer.from(text, 'latin1');
const page = (body, charset) => ({
  body: bytes(body),
  headers: { 'content-type': `text/html${charset ? `; charset=${charset}` : ''}` },
});

test('text is decoded as a browser would', async () => {
  const cases = [
    ['é', page('\xef\xbb\xbf<p>\xc3\xa9', 'windows-1251'), { encoding: 'gbk' }],
    ['中', page('<p>\xd6\xd0', 'utf-8'), { encoding: 'gbk' }],
    ['中', page('<meta charset=gbk><p>\xd6\xd0')],
    ['中', page('<meta charset=gbk><p>\xd6\xd0', 'ISO-88509-1')],
    ['й', page('<meta charset=gbk><p>\xe9', 'windows-1251')],
    ['£', page('<p>\xc2\xa3')],
    ['£', page('<p>\xa3')],
    ['𠀀', page('<p>\x95\x32\x82\x36', 'gb2312')],
    ['€’', page('<p>\x80\x92', 'iso-8859-1')],
    ['①髙', page('<p>\x87\x40\xfb\xfc', 'Shift_JIS')],
    ['中', { body: Buffer.from('\ufeff<p>中', 'utf16le') }],
    [
      '中',
      {
        body: gzipSync(bytes('<meta charset=gbk><p>\xd6\xd0')),
        headers: { 'content-type': 'text/html', 'content-encoding': 'gzip' },
      },
    ],
  ];
  const site = await serve({ '*': ({ path }) => cases[path.slice(1)][1] });
  const here = project();
  const startUrls = cases.map(([, , options], at) => request(`${site.url}/${at}`, { data: at, ...options }));
  await here.crawl(spider({ startUrls, parse: (response, at) => ({ at, text: response.css('p').text() }) }));
  expect((await here.items()).sort((a, b) => a.at - b.at).map(({ text }) => text)).toEqual(cases.map(([text]) => text));
});

test.each([
  [
    'a base in a comment, and a real one after 6 KB',
    page(`<!-- <base href=/no/> -->${' '.repeat(6000)}<base href=/yes/><base href=/late/><a href=x>`),
    ['/yes/x'],
  ],
  [
    'white space in a link, and a broken one',
    page('<a href=" \n/a\tb "></a><a href="http://[bad"></a><area href=/c>'),
    ['/ab', '/c'],
  ],
  ['a query on a GBK page', page('<a href="/\xd6\xd0?q=\xd6\xd0">', 'gbk'), ['/%E4%B8%AD?q=%D6%D0']],
  ['5,000 unclosed tags', page(`${'<div><b>'.repeat(2500)}<a href=/deep>deep`), ['/deep']],
  ['a canonical that points to a file', page('<link rel=canonical href="file:///x"><a href=/on>'), ['/on']],
  ['a body that is not HTML', { body: '<a href=/no>', headers: { 'content-type': 'image/png' } }, []],
])('links are found in spite of %s', async (_, start, paths) => {
  const site = await serve({ '/': start, '*': '' });
  const report = await project().crawl(spider({ startUrls: [site.url] }));
  expect(site.paths().slice(1).sort()).toEqual(paths);
  expect(report.counts['callbacks.threw']).toBeUndefined();
});

test('a form is sent as a browser would send it', async () => {
  const form = `<form method=post action=""><input name=off value=1 disabled><input name=typeless value="a b&c">
    <input type=checkbox name=tag value=x checked><input type=checkbox name=tag value=y checked><input type=checkbox name=tag value=z>
    <input name=q><button name=go value=first></button><button name=go value=second></button></form>`;
  const site = await serve({ '/find?page=1': form });
  const parse = (response) => [
    response.submit('form', 'sent', { form: { q: 'é' } }),
    response.submit('form', 'sent', { click: '[value=second]' }),
  ];
  await project().crawl(spider({ startUrls: [`${site.url}/find?page=1`], parse, sent() {} }));
  expect(
    site
      .hits('/find?page=1')
      .slice(1)
      .map(({ method, body }) => `${method} ${body}`)
      .sort(),
  ).toEqual(['POST typeless=a+b%26c&tag=x&tag=y&q=%C3%A9&go=first', 'POST typeless=a+b%26c&tag=x&tag=y&q=&go=second']);
});

test('a body past maxBytes and an unknown encoding each fail their page alone, naming the setting or the label', async () => {
  const bomb = { body: gzipSync(Buffer.alloc(5_000_000)), headers: { 'content-encoding': 'gzip' } };
  const site = await serve({ '/bomb': bomb, '*': '<p>text' });
  const here = project();
  const startUrls = [`${site.url}/bomb`, request(`${site.url}/odd`, { encoding: 'klingon' }), `${site.url}/fine`];
  await here.crawl(spider({ startUrls }), { settings: { maxBytes: '1MiB' } });
  const failures = await here.sql('SELECT message FROM failures WHERE request_id IS NOT NULL ORDER BY url');
  expect(failures).toEqual([
    { message: expect.stringContaining('maxBytes') },
    { message: expect.stringContaining('klingon') },
  ]);
  expect([site.hits('/bomb').length, (await here.items()).length]).toEqual([1, 1]);
});

test.each([
  [
    '这是一本关于中国历史的书，价格是五十元，欢迎大家购买。',
    'd5e2cac7d2bbb1beb9d8d3dad6d0b9fac0facab7b5c4cae9a3acbcdbb8f1cac7cee5caaed4aaa3acbbb6d3adb4f3bcd2b9bac2f2a1a3',
  ],
  [
    'これは日本の歴史についての本です。価格は五百円です。',
    '82b182ea82cd93fa967b82cc97f08e6a82c982c282a282c482cc967b82c582b7814289bf8a6982cd8cdc9553897e82c582b78142',
  ],
  [
    '이 책은 한국의 역사에 관한 책입니다. 가격은 오천 원입니다.',
    'c0cc20c3a5c0ba20c7d1b1b9c0c720bfaabbe7bfa120b0fcc7d120c3a5c0d4b4cfb4d92e20b0a1b0ddc0ba20bfc0c3b520bff8c0d4b4cfb4d92e',
  ],
  [
    'Это книга об истории России, цена которой пятьсот рублей.',
    'ddf2ee20eaede8e3e020eee120e8f1f2eef0e8e820d0eef1f1e8e82c20f6e5ede020eaeef2eef0eee920effff2fcf1eef220f0f3e1ebe5e92e',
  ],
  [
    'Ce livre très intéressant coûte 12 € – déjà payé. Größe ÄÖÜß ———— «élève» ½¼¾±',
    '4365206c69767265207472e87320696e74e972657373616e7420636ffb7465203132208020962064e96ae020706179e92e204772f6df6520c4d6dcdf209797979720abe96ce87665bb20bdbcbeb1',
  ],
])('an encoding that nothing declares is detected: %s', async (text, hex) => {
  const site = await serve({ '/': page(`<title>Shop</title><h1>${Buffer.from(hex, 'hex').toString('latin1')}</h1>`) });
  const here = project();
  await here.crawl(spider({ startUrls: [site.url] }));
  expect(await here.items()).toEqual([{ path: '/', text }]);
});
