import type { Row } from './format.js';

// The names that every edition of XML 1.0 allows in these scripts. Any other key goes into an attribute.
const NAME = /^(?!xml)[a-z_\u4e00-\u9fa5][\w.\u4e00-\u9fa5-]{0,200}$/i;
// XML 1.0 cannot hold these at all, not even as references.
const FORBIDDEN = /[^\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

const escaped = (text: string, special: RegExp): string =>
  text.replace(FORBIDDEN, '\ufffd').replace(special, (mark) => ENTITIES[mark] ?? `&#${mark.charCodeAt(0)};`);

function content(value: unknown): string {
  if (Array.isArray(value)) return value.map((entry) => element('value', entry ?? null)).join('');
  if (typeof value !== 'object' || value === null) return escaped(String(value), /[&<>\r]/g);
  return Object.entries(value)
    .map(([key, entry]) => element(key, entry))
    .join('');
}

function element(key: string, value: unknown): string {
  if (value === undefined) return '';
  const [name, attribute] = NAME.test(key) ? [key, ''] : ['field', ` name="${escaped(key, /[&<>"\t\n\r]/g)}"`];
  return value === null ? `<${name}${attribute} null="true"/>` : `<${name}${attribute}>${content(value)}</${name}>`;
}

/** `<items>`, with an `<item>` for each row, an element for each field and a `<value>` for each entry of a list. */
export async function* encodeXml(batches: AsyncIterable<Row[]>): AsyncIterable<string> {
  yield '<?xml version="1.0" encoding="UTF-8"?>\n<items>\n';
  for await (const rows of batches) yield rows.map((row) => `${element('item', row)}\n`).join('');
  yield '</items>\n';
}
