import type { Row } from './format.js';

/** A row that is JSON already, for the two JSON formats alone. */
export const AS_JSON: unique symbol = Symbol('json');

const textOf = (row: Row & { [AS_JSON]?: string }): string => row[AS_JSON] ?? JSON.stringify(row);

/** One row a line. Each is encoded straight into place, which saves joining them and measuring the whole. */
export async function* encodeJsonLines(batches: AsyncIterable<Row[]>): AsyncIterable<Uint8Array> {
  for await (const rows of batches) {
    const lines = rows.map(textOf);
    const bytes = Buffer.allocUnsafe(lines.reduce((most, line) => most + 3 * line.length + 1, 0));
    let end = 0;
    for (const line of lines) end = bytes.writeUInt8(10, end + bytes.write(line, end));
    yield bytes.subarray(0, end);
  }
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
