import type { Row } from './format.js';

/** One row a line. */
export async function* encodeJsonLines(batches: AsyncIterable<Row[]>): AsyncIterable<string> {
  for await (const rows of batches) yield `${rows.map((row) => JSON.stringify(row)).join('\n')}\n`;
}

/** One array, with a row on each line. */
export async function* encodeJson(batches: AsyncIterable<Row[]>): AsyncIterable<string> {
  let empty = true;
  for await (const rows of batches) {
    yield `${empty ? '[' : ','}\n${rows.map((row) => JSON.stringify(row)).join(',\n')}`;
    empty = false;
  }
  yield empty ? '[]\n' : '\n]\n';
}
