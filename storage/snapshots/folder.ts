import { readFile, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { messageOf, OperationalError } from '../../src/core/errors.js';
import type { SnapshotStore } from '../../src/core/snapshot.js';
import { codeOf, makeFolder, replaceFile, syncFolder } from '../exports/atomic-file.js';
import { type Shelf, shelvedSnapshots } from './shelf.js';

const PARALLEL_PUTS = 8;

/** Snapshots as files under `dir`, which is made on the first write. */
export function folderSnapshots(dir: string): SnapshotStore {
  const root = resolve(dir);
  const fail = (cause: unknown): never => {
    throw new OperationalError(`Cannot use the snapshot folder ${root}: ${messageOf(cause)}.`, { cause });
  };
  const shelf: Shelf = {
    read: (name) => readFile(join(root, name)).catch((error) => (codeOf(error) === 'ENOENT' ? undefined : fail(error))),
    async write(name, bytes) {
      const path = join(root, name);
      await makeFolder(dirname(path)).catch(fail);
      await replaceFile(path, (file) => file.writeFile(bytes)).catch(fail);
    },
    async sync(names) {
      const folders = new Set(names.map((name) => dirname(join(root, name))));
      await Promise.all([...folders].map(syncFolder)).catch(fail);
    },
    async remove(names) {
      await Promise.all(names.map((name) => rm(join(root, name), { force: true }))).catch(fail);
    },
    close() {},
  };
  return shelvedSnapshots(shelf, PARALLEL_PUTS);
}
