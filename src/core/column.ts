/** One flat column of an item type, as views and exports lay it out. */
export interface Column {
  /** The way to the value, such as `['price', 'amount']`. */
  path: string[];
  /** `decimal` is a number in a string, `datetime` an ISO 8601 string, and `json` anything else. */
  type: 'text' | 'integer' | 'number' | 'decimal' | 'boolean' | 'datetime' | 'json';
}

/** The value of a column in an item. */
export function valueAt(item: unknown, path: readonly string[]): unknown {
  let value = item;
  for (const key of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as Record<string, unknown>)[key];
  }
  return value;
}
