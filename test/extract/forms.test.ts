import { describe, expect, test } from 'vitest';
import { submitForm } from '../../src/extract/forms.js';
import { pageOf } from './page-of.js';

const submit = (html, options = {}) => submitForm(pageOf(html), 'form', undefined, options);
const query = (html, options = {}) => new URL(submit(html, options).url).search.slice(1);

describe('fields', () => {
  test.each([
    ['<form><input name=a value="1 +é"><input name=a type=nonsense value=2><input value=3>', 'a=1+%2B%C3%A9&a=2'],
    ['<form><input name=a disabled><input name=b readonly><input name=c type=reset><button name=d type=button>', 'b='],
    ['<form><fieldset disabled><legend><input name=a></legend><legend><input name=b></legend><input name=c>', 'a='],
    ['<input name=a form=f><form id=f><input name=b form=g><input name=c></form><input name=d>', 'a=&c='],
    ['<form><input type=checkbox name=a checked><input type=CHECKBOX name=b value=1>', 'a=on'],
    ['<form><input type=radio name=a value=1 checked><input type=radio name=a value=2 checked>', 'a=2'],
    ['<form><select name=a><option disabled>0<option> x  y <option>z</select>', 'a=x+y'],
    ['<form><select name=a><option selected>1<option selected value="">2</select>', 'a='],
    ['<form><select name=a multiple><option selected>1<option>2<option selected>3</select>', 'a=1&a=3'],
    ['<form><select name=a size=2><option>1</select><select name=b><option selected disabled>1<option>2</select>', ''],
    ['<form><select name=a><optgroup disabled><option>1</optgroup><option>2</select>', 'a=2'],
    ['<form><textarea name=a>\n x\n<b>&amp;</textarea>', 'a=+x%0D%0A%3Cb%3E%26'],
    ['<form><input name=a value="1\n2"><input type=hidden name=b value="1\n2">', 'a=12&b=1%0D%0A2'],
    [
      '<form><input type=number name=a value=x><input type=range name=b max=5><input type=color name=c>',
      'a=&b=3&c=%23000000',
    ],
    [
      '<form><input type=file name=a value=x><input type=hidden name=_charset_><input name=b dirname=d>',
      'a=&_charset_=UTF-8&b=&d=ltr',
    ],
    ['<form><input type=date name=a value=2026-02-31><input type=date name=b value=2026-02-28>', 'a=&b=2026-02-28'],
    ['<form><input type=email multiple name=a value=" x , y ">', 'a=x%2Cy'],
    ['<form><template><input name=a></template><input name=b>', 'b='],
    ['<form><button name=a value=1></button><input name=b><input type=submit name=c value=2>', 'a=1&b='],
    ['<form><input type=image name=a>', 'a.x=0&a.y=0'],
    ['<form><input type=submit name=a>', 'a=Submit'],
    ['<table><form><tr><td><input name=a></td></tr></form></table><input name=b>', 'a='],
    ['<form accept-charset="nonsense gbk"><input name=q value=中>', 'q=%D6%D0'],
    ['<form accept-charset=latin1><input name=q value=é中>', 'q=%E9%26%2320013%3B'],
  ])('%j sends %s', (html, sent) => expect(query(html)).toBe(sent));

  test('typed values replace, remove and add', () => {
    const html = '<form><input name=a value=1><input name=b><input name=a><input name=c><input name=d disabled>';
    expect(query(html, { form: { z: 0, d: 'x', c: undefined, a: [7, 8] } })).toBe('a=7&a=8&b=&d=x&z=0');
  });

  test('true and false tick and clear a checkbox, and spare its hidden twin', () => {
    const html =
      '<form><input type=hidden name=a value=0><input type=checkbox name=a value=1><input type=checkbox name=b checked>';
    expect(query(html, { form: { a: true, b: false } })).toBe('a=0&a=1');
  });

  test('thousands of unclosed tags hide no field', () => {
    expect(query(`<form>${'<span>'.repeat(5000)}<input name=a>`)).toBe('a=');
  });
});

describe('the request', () => {
  const BUTTONS =
    '<form action=one><button name=b value=1></button><button id=two name=b value=2 formaction=/two formmethod=post>';

  test('click chooses the button, whose attributes win', () => {
    expect(submit(BUTTONS).url).toBe('https://shop.test/dir/one?b=1');
    expect(submit(BUTTONS, { click: false }).url).toBe('https://shop.test/dir/one?');
    expect(submit(BUTTONS, { click: '#two' })).toMatchObject({
      url: 'https://shop.test/two',
      method: 'POST',
      form: [['b', '2']],
    });
  });

  test('an empty action is the page itself, whose query only a GET replaces', () => {
    expect(submit('<form action=""><input name=a>').url).toBe('https://shop.test/dir/page?a=');
    expect(submit('<base href=/else/><form method=POST>').url).toBe('https://shop.test/dir/page?old=1');
  });

  test.each([
    ['/in', { referer: 'https://shop.test/dir/page?old=1', origin: 'https://shop.test' }],
    ['https://other.test/', { referer: 'https://shop.test/', origin: 'https://shop.test' }],
    ['http://shop.test/', { origin: 'null' }],
  ])('a POST to %s says where it is from', (action, from) => {
    const { headers } = submit(`<form method=post action="${action}">`, { headers: { 'X-Own': '1' } });
    expect(headers).toEqual({ ...from, 'content-type': 'application/x-www-form-urlencoded', 'x-own': '1' });
  });

  test('a POST stays pairs unless its encoding changes the bytes', () => {
    const html = '<form method=post accept-charset=latin1><input name=a>';
    expect(submit(html, { form: { a: 'PLACE_holder1' } }).form).toEqual([['a', 'PLACE_holder1']]);
    const encoded = submit(html, { form: { a: 'é' } });
    expect([encoded.body, encoded.form]).toEqual(['a=%E9', undefined]);
  });

  test("text is sent in the page's encoding", () => {
    const page = pageOf('<form><input name=q>', { headers: { 'content-type': 'text/html; charset=gbk' } });
    expect(page.submit('form', undefined, { form: { q: '中' } }).url).toBe('https://shop.test/dir/page?q=%D6%D0');
  });

  test('multipart is the same each time, and a server can read it', async () => {
    const html = `<form method=post enctype=multipart/form-data><input name='a"' value=é><input type=file name=f>`;
    const { body, headers } = submit(html);
    expect(submit(html).body).toBe(body);
    expect(body).toContain('name="f"; filename=""');
    expect((await new Response(body, { headers }).formData()).get('a"')).toBe('é');
  });

  test('a value that holds the boundary forges no part', async () => {
    const html = '<form method=post enctype=multipart/form-data><input name=a>';
    const a = `\r\n${submit(html).body}`;
    const { body, headers } = submit(html, { form: { a } });
    expect([...(await new Response(body, { headers }).formData())]).toEqual([['a', a]]);
  });

  test('text/plain is lines in the encoding', () => {
    const { body } = submit('<form method=post enctype=TEXT/plain accept-charset=latin1><input name=a value="é %41">');
    expect(body).toEqual(Buffer.from('a=é %41\r\n', 'latin1'));
  });

  test('a selection inside or around a form finds it, and other options pass through', () => {
    const page = pageOf('<form></form><div><form action=/b><input name=a></form></div>');
    for (const target of [page.css('input'), 'div']) {
      const made = submitForm(page, target, 'after', { data: 1 });
      expect(made).toMatchObject({ url: 'https://shop.test/b?a=', callback: 'after', data: 1 });
    }
  });

  test('errors list what the page has', () => {
    expect(() => submitForm(pageOf(BUTTONS), '#login')).toThrow('"#login". The page has: form[action="one"]');
    expect(() => submit('<p>')).toThrow('no forms');
    expect(() => submit(BUTTONS, { click: '#three' })).toThrow('button[id="two"]');
    expect(() => submit('<form action="javascript:go()">')).toThrow('sends no HTTP request');
  });
});
