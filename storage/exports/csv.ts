import { stringify } from 'csv-stringify/sync';
import { type Column, valueAt } from '../../src/core/column.js';
import { asText, columnNames, type Row } from './format.js';

// Spreadsheets skip leading space, and East Asian ones take the full-width signs too.
const FORMULA = /^[\t\r]|^[\s\p{Cc}]*[=+\-@＝＋－＠]/u;
const NEGATIVE_NUMBER = /^-\d+(\.\d+)?(e[+-]?\d+)?$/i;

function cell(value: unknown): string {
  if (value === undefined || value === null) return '';
  const text = asText(value);
  return FORMULA.test(text) && !NEGATIVE_NUMBER.test(text) ? `'${text}` : text;
}

/** CSV as Excel wants it: a byte order mark, CRLF, and an apostrophe before text that would run as a formula. */
export async function* encodeCsv(batches: AsyncIterable<Row[]>, columns: Column[]): AsyncIterable<string> {
  const lines = (records: string[][]): string =>
    stringify(records, {
      record_delimiter: 'windows',
      // In many locales Excel splits at semicolons, which could start a cell in mid-text.
      quoted_match: /[\r\n\t;]/,
      // A lone empty cell would be a blank line, which readers skip.
      quoted_empty: columns.length === 1 || undefined,
    });
  yield `\ufeff${lines([columnNames(columns).map(cell)])}`;
  for await (const rows of batches) yield lines(rows.map((row) => columns.map(({ path }) => cell(valueAt(row, path)))));
}
