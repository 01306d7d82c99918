import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { snapshotId } from '../../src/core/snapshot.js';

test('an id is the SHA-256 of the URL, a zero byte and the body, at every size', () => {
  for (const url of ['https://shop.test/', `https://shop.test/${'价'.repeat(100)}`]) {
    for (const size of [0, 1, 20_000, ...Array.from({ length: 500 }, (_, more) => 65_100 + more), 3]) {
      const body = Buffer.alloc(size, `${size}`);
      const whole = Buffer.concat([Buffer.from(url), Buffer.of(0), body]);
      expect(snapshotId(url, body)).toBe(createHash('sha256').update(whole).digest('hex'));
    }
  }
});
