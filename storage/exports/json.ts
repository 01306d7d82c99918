import type { Row } from './format.js';

/** A row that is JSON already, for the two JSON formats alone. */
export const AS_JSON: unique symbol = Symbol('json');

const textOf = (row: Row & { [AS_JSON]?: string }): string => row[AS_JSON] ?? JSON.stringify(row);

/** One row a line. */
export async function* encodeJsonLines(batches: AsyncIterable<Row[]>): AsyncIterable<string> {
  for await (const rows of batches) yield `${rows.map(textOf).join('\n')}\n`;
}

/** One array, with a row on each line. */
export async function* encodeJson(batches: AsyncIterable<Row[]>): AsyncIterable<string> {
  let empty = true;
  for await (const rows of batches) {
    yield `${empty ? '[' : ','}\n${rows.map(textOf).join(',\n')}`;
    empty = false;
  }
  yield empty ? '[]\n' : '\n]\n';
}
