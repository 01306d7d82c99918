import { randomBytes } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { OperationalError } from '../../../src/core/errors.js';
import { pack, unpack } from '../../../storage/snapshots/packing.js';
import { snapshotOf } from '../snapshot-contract.js';

it('compresses only where it pays, and big bodies off the event loop', async () => {
  expect(pack(Buffer.alloc(100)).coding).toBe('identity');
  expect(pack(randomBytes(5000)).coding).toBe('identity');
  expect(pack(Buffer.alloc(5000)).coding).toBe('gzip');
  await expect(pack(Buffer.alloc(500_000))).resolves.toMatchObject({ coding: 'gzip' });
});

it.each([
  ['identity', Buffer.from('pag'), 'has 3 bytes in place of 4'],
  ['identity', Buffer.from('rage'), 'does not match its SHA-256'],
  ['gzip', gzipSync('page').subarray(0, 15), 'does not unzip'],
  ['gzip', gzipSync(Buffer.alloc(1_000_000)), 'does not unzip'],
  ['br', gzipSync('page'), 'does not unzip'],
])('says how a body is damaged: %s %#', async (coding, bytes, how) => {
  const snapshot = await snapshotOf('page', { packed: { coding, bytes } });
  await expect(unpack(snapshot)).rejects.toThrow(OperationalError);
  await expect(unpack(snapshot)).rejects.toThrow(new RegExp(`${snapshot.id} is damaged: .*${how}`));
});
