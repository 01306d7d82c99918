import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { FetchFailed } from '../src/core/context.js';
import { type SavedFile, wantedFiles } from '../src/core/file-field.js';
import type { Pipeline, PipelineContext } from '../src/core/pipeline.js';
import type { Problem } from '../src/core/records.js';
import { draft } from '../src/core/request.js';
import type { FileReceipt } from '../src/core/transport.js';

/** Downloads remembered, so that a file that many items share is fetched once. */
const REMEMBERED = 10_000;

/** The receipt for a file on disk, or why there is none. */
async function download(url: string, folder: string, context: PipelineContext): Promise<FileReceipt | string> {
  try {
    const get = (headers: object) =>
      context.fetch(draft(url, undefined, { headers: { accept: '*/*', ...headers } }), { saveTo: folder });
    let response = await get({});
    // The server says that it has not changed, but someone has deleted our copy.
    if (response.notModified && !existsSync(join(folder, JSON.parse(response.body.toString()).path))) {
      response = await get({ 'cache-control': 'no-cache' });
    }
    if (response.status < 200 || response.status > 299) return `could not be downloaded: HTTP ${response.status}`;
    context.count(response.notModified ? 'files.unchanged' : 'files.downloaded');
    return JSON.parse(response.body.toString());
  } catch (error) {
    if (error instanceof FetchFailed) return `could not be downloaded: ${error.failure.message}`;
    throw error;
  }
}

/** Downloads the `file()` fields of each item into `folder`. An item whose file cannot be had is a reject. */
export function files(folder: string): Pipeline {
  const downloads = new Map<string, Promise<FileReceipt | string>>();

  async function fill(path: string[], file: SavedFile, context: PipelineContext): Promise<Problem[]> {
    const problem = (reason: string): Problem[] => [{ field: path.join('.'), reason, value: file.url }];
    const url =
      URL.parse(file.url, context.request.url) &&
      (context.response?.resolve(file.url) ?? new URL(file.url, context.request.url).href);
    if (!url || !/^https?:/.test(url)) return problem('is not an http(s) URL');
    const name = `${url} ${context.request.session ?? ''}`;
    let receipt = downloads.get(name);
    if (!receipt) {
      if (downloads.size >= REMEMBERED) downloads.clear();
      receipt = download(url, folder, context);
      receipt.catch(() => downloads.delete(name));
      downloads.set(name, receipt);
    }
    const result = await receipt;
    if (typeof result === 'string') return problem(result);
    Object.assign(file, { url, path: result.path, sha256: result.sha256, size: result.size });
    return [];
  }

  return {
    name: 'files',
    process(item, context) {
      const wanted = wantedFiles(item);
      if (wanted.length === 0) return item;
      return Promise.all(wanted.map(({ path, file }) => fill(path, file, context))).then((problems) =>
        problems.flat().length > 0 ? context.reject(problems.flat()) : item,
      );
    },
  };
}
