import { z } from 'zod';
import type { FileReceipt } from './transport.js';

/** A downloaded file, as an item records it. `path` is relative to `filesDir`. */
export interface SavedFile extends FileReceipt {
  url: string;
}

const WANTED: unique symbol = Symbol.for('spinneret.file');

/** A field that takes a URL, which may be relative to the page. The files pipeline downloads it. */
export function file(): z.ZodType<SavedFile, string> {
  return z
    .string()
    .trim()
    .min(1, 'is empty, but must be the URL of a file')
    .transform((url) => ({ url, path: '', sha256: '', size: 0, [WANTED]: true }))
    .meta({ field: 'file' });
}

/** The `file()` values in a validated item that are still to be downloaded, each with the way to it. */
export function wantedFiles(value: unknown, path: string[] = []): { path: string[]; file: SavedFile }[] {
  if (typeof value !== 'object' || value === null || path.length > 10) return [];
  if (WANTED in value) return [{ path, file: value as unknown as SavedFile }];
  const found: { path: string[]; file: SavedFile }[] = [];
  for (const key in value) {
    const inner = (value as Record<string, unknown>)[key];
    if (typeof inner === 'object') for (const one of wantedFiles(inner, [...path, key])) found.push(one);
  }
  return found;
}
