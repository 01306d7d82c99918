import type { RequestOptions } from '../core/request.js';
import { sha256 } from '../core/snapshot.js';
import type { Field } from './form-controls.js';
import { encodings, percentEncoding } from './libraries.js';

const URLENCODED = 'application/x-www-form-urlencoded';
const BOUNDARY = '----SpinneretFormBoundary';
const URLENCODED_SET = ' !"#$%&\'()+,/:;<=>?@[\\]^`{|}~';

/** The name of the encoding that a form is sent in: the first known one of `accept-charset`, or the page's. */
export function charsetFor(acceptCharset: string | undefined, pageEncoding: string): string {
  const labels = [...(acceptCharset?.match(/[^\s,]+/g) ?? []), pageEncoding];
  const name = labels.map((label) => encodings().labelToName(label)).find(Boolean);
  return !name || /^(?:UTF-16|replacement)/.test(name) ? 'UTF-8' : name;
}

const withCrlf = (text: string): string => text.replace(/\r\n?|\n/g, '\r\n');

export function urlEncode(fields: Field[], charset: string): string {
  const encode = (text: string): string =>
    percentEncoding().percentEncodeAfterEncoding(charset, withCrlf(text), URLENCODED_SET, true);
  return fields.map(({ name, value }) => `${encode(name)}=${encode(value)}`).join('&');
}

/** Whether UTF-8 gives the same bytes, so that the text can stay text and its secrets be filled in when it is sent. */
const staysText = (text: string, charset: string): boolean => charset === 'UTF-8' || !/[^ -~\t\r\n]/.test(text);

function encodeText(text: string, charset: string): string | Uint8Array {
  if (staysText(text, charset)) return text;
  // This is the one encoder that writes `&#1234;` for what the encoding lacks, as browsers do.
  const escaped = percentEncoding().percentEncodeAfterEncoding(charset, text, '%');
  const bytes = escaped.replace(/%(..)/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return Buffer.from(bytes, 'latin1');
}

function multipart(fields: Field[], boundary: string): string {
  const parts = fields.map(({ name, value, isFile }) => {
    const quoted = withCrlf(name).replace(/["\r\n]/g, encodeURIComponent);
    const file = isFile ? '; filename=""\r\nContent-Type: application/octet-stream' : '';
    return `--${boundary}\r\nContent-Disposition: form-data; name="${quoted}"${file}\r\n\r\n${withCrlf(value)}\r\n`;
  });
  return `${parts.join('')}--${boundary}--\r\n`;
}

/** The body of a form that is posted, and its Content-Type. */
export function encodeBody(
  fields: Field[],
  enctype: string | undefined,
  charset: string,
): { type: string; body?: RequestOptions['body']; form?: [name: string, value: string][] } {
  if (enctype === 'multipart/form-data') {
    // Not random: the same submission must have the same dedupe key, and find its snapshot in a replay.
    const text = JSON.stringify(fields);
    const boundary = BOUNDARY + (text.includes(BOUNDARY) ? sha256(text).slice(0, 24) : '');
    return { type: `${enctype}; boundary=${boundary}`, body: encodeText(multipart(fields, boundary), charset) };
  }
  if (enctype === 'text/plain') {
    const lines = fields.map(({ name, value }) => `${withCrlf(name)}=${withCrlf(value)}\r\n`);
    return { type: enctype, body: encodeText(lines.join(''), charset) };
  }
  return fields.every(({ name, value }) => staysText(name + value, charset))
    ? { type: URLENCODED, form: fields.map(({ name, value }) => [withCrlf(name), withCrlf(value)]) }
    : { type: URLENCODED, body: urlEncode(fields, charset) };
}
