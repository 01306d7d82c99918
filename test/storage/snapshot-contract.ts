import { randomBytes } from 'node:crypto';
import { brotliCompressSync, deflateSync } from 'node:zlib';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { UsageError } from '../../src/core/errors.js';
import { type Snapshot, type SnapshotStore, sha256, snapshotId } from '../../src/core/snapshot.js';
import { pack, unpack } from '../../storage/snapshots/packing.js';

/** A snapshot of `content`, as a crawl would make it. */
export async function snapshotOf(content: string | Buffer, fields: Partial<Snapshot> = {}): Promise<Snapshot> {
  const body = Buffer.from(content);
  const url = fields.url ?? 'http://shop.test/page';
  return {
    id: snapshotId(url, body),
    url,
    status: 200,
    fetchedAt: 1_700_000_000_123,
    sha256: sha256(body),
    size: body.length,
    headers: { 'content-type': 'text/html', etag: `"é'\\"` },
    packed: await pack(body),
    ...fields,
  };
}

/** What every SnapshotStore promises. `open` gives an empty store for each test, which closes it. */
export function snapshotContract(name: string, open: () => SnapshotStore | Promise<SnapshotStore>): void {
  describe(`${name} as a snapshot store`, () => {
    let store: SnapshotStore;
    beforeEach(async () => {
      store = await open();
    });
    afterEach(() => store.close());

    const bodyOf = async (id: string) => unpack(await store.get(id));

    it('gives back the metadata and the exact bytes, in every coding', async () => {
      const page = Buffer.from('<p>三体\0</p>'.repeat(5000));
      const cases = [
        [Buffer.alloc(0), {}],
        [randomBytes(300_000), { status: 404, headers: {} }],
        [page, {}],
        [page, { url: 'http://shop.test/br', packed: { coding: 'br', bytes: brotliCompressSync(page) } }],
        [
          page,
          { url: "http://shop.test/?q='", packed: { coding: 'deflate', bytes: new Uint8Array(deflateSync(page)) } },
        ],
      ];
      const snapshots = await Promise.all(cases.map(([body, fields]) => snapshotOf(body, fields)));
      await store.put(snapshots);
      for (const [index, { packed: _, ...meta }] of snapshots.entries()) {
        expect(await store.get(meta.id)).toEqual({ ...meta, packed: expect.anything() });
        expect((await bodyOf(meta.id)).equals(cases[index][0])).toBe(true);
      }
    });

    it('changes nothing when a snapshot is saved again', async () => {
      const first = await snapshotOf('same');
      await store.put([first, first]);
      await store.put([{ ...first, fetchedAt: first.fetchedAt + 1000, headers: {} }]);
      expect(await store.get(first.id)).toMatchObject({ fetchedAt: first.fetchedAt, headers: first.headers });
    });

    it('stays whole when writers race with different codings', async () => {
      const plain = await snapshotOf('raced');
      const zipped = { ...plain, packed: { coding: 'br', bytes: brotliCompressSync('raced') } };
      await Promise.all([plain, zipped, plain, zipped].map((snapshot) => store.put([snapshot])));
      expect(`${await bodyOf(plain.id)}`).toBe('raced');
    });

    it('keeps all of a large batch', async () => {
      const pages = Array.from({ length: 40 }, (_, n) => `page ${n}`);
      const snapshots = await Promise.all(pages.map((page) => snapshotOf(page)));
      await store.put(snapshots);
      expect((await Promise.all(snapshots.map(({ id }) => bodyOf(id)))).map(String)).toEqual(pages);
    });

    it('deletes only what it is told to, and can save that again', async () => {
      const [kept, gone] = await Promise.all([snapshotOf('kept'), snapshotOf('gone')]);
      await store.put([kept, gone]);
      await store.delete([gone.id, sha256('never saved')]);
      expect(await store.get(gone.id)).toBeUndefined();
      expect(`${await bodyOf(kept.id)}`).toBe('kept');
      await store.put([gone]);
      expect(`${await bodyOf(gone.id)}`).toBe('gone');
    });

    it('answers before anything is saved', async () => {
      await store.put([]);
      await store.delete([]);
      await store.delete([sha256('none')]);
      expect(await store.get(sha256('none'))).toBeUndefined();
    });

    it.each(['', '../page', 'A'.repeat(64)])('refuses to load the id "%s"', async (id) => {
      await expect(async () => store.get(id)).rejects.toThrow(UsageError);
    });
  });
}
