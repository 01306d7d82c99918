import type { Column } from '../../src/core/column.js';

export type Row = Record<string, unknown>;

/** Turns batches of rows, none of them empty, into the bytes of a file. */
export type Encoder = (batches: AsyncIterable<Row[]>, columns: Column[]) => AsyncIterable<string | Uint8Array>;

/** Each column's path joined by dots. A repeat, as of `a.b` beside `a: { b }`, is numbered. */
export function columnNames(columns: Column[]): string[] {
  const names = new Set<string>();
  for (const { path } of columns) {
    const base = path.join('.');
    let name = base;
    for (let n = 2; names.has(name); n++) name = `${base}_${n}`;
    names.add(name);
  }
  return [...names];
}

/** A string as it is, and anything else as JSON. */
export const asText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
