import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { folderSnapshots } from '../../../storage/snapshots/folder.js';
import { unpack } from '../../../storage/snapshots/packing.js';
import { snapshotContract, snapshotOf } from '../snapshot-contract.js';

const root = mkdtempSync(join(tmpdir(), 'snapshots-'));
afterAll(() => rmSync(root, { recursive: true }));
const newFolder = () => join(mkdtempSync(join(root, 'store-')), 'not', 'yet');

snapshotContract('a folder', () => folderSnapshots(newFolder()));

const snapshot = await snapshotOf('page');

async function saved() {
  const folder = newFolder();
  const store = folderSnapshots(folder);
  await store.put([snapshot]);
  return { store, shard: join(folder, snapshot.id.slice(0, 2)) };
}

it('keeps a body and a .json, and deletes both', async () => {
  const { store, shard } = await saved();
  expect(readdirSync(shard).sort()).toEqual([`${snapshot.id}.body`, `${snapshot.id}.json`]);
  await store.delete([snapshot.id]);
  expect(readdirSync(shard)).toEqual([]);
});

it.each([
  ['its body is missing', (path) => rmSync(`${path}.body`)],
  ['does not match its SHA-256', (path) => writeFileSync(`${path}.body`, 'rage')],
  ['its .json cannot be read', (path) => writeFileSync(`${path}.json`, '{"id":')],
  ['its .json cannot be read', (path) => writeFileSync(`${path}.json`, 'null')],
])('reports "%s", and mends it when the page is fetched again', async (message, damage) => {
  const { store, shard } = await saved();
  damage(join(shard, snapshot.id));
  await expect(store.get(snapshot.id).then(unpack)).rejects.toThrow(message);
  await store.put([snapshot]);
  expect(`${await store.get(snapshot.id).then(unpack)}`).toBe('page');
});

it('names a folder that cannot be used', async () => {
  const file = join(root, 'file');
  writeFileSync(file, '');
  await expect(folderSnapshots(file).put([snapshot])).rejects.toThrow(`Cannot use the snapshot folder ${file}`);
});
