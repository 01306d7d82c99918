import type { Transform } from 'node:stream';
import zlib from 'node:zlib';
import { FetchError, messageOf } from '../../core/errors.js';
import type { Coding } from '../../core/response.js';
import { type Limit, tooLarge } from './causes.js';
import { members } from './head.js';

export type Zip = Exclude<Coding, 'identity'>;

const LABELS = new Map<string, Zip>([
  ['gzip', 'gzip'],
  ['x-gzip', 'gzip'],
  ['deflate', 'deflate'],
  ['br', 'br'],
]);
const MAX_LAYERS = 4;
/** The most that is unzipped on the event loop: a few milliseconds of work. */
const MAX_SYNC_OUTPUT = 2 * 2 ** 20;
const SAMPLE = 512;
const MAX_GZIP_HEADER = 128 * 1024;
const STREAM_OPTIONS = { chunkSize: 64 * 1024 };

/** The codings to undo, outermost first. Labels such as `none` and `utf-8` mean nothing. */
export function codingsOf(headers: Record<string, string>): Zip[] {
  const labels = [...members(headers['content-encoding']), ...members(headers['transfer-encoding'])];
  const foreign = labels.find((label) => label === 'zstd' || label === 'compress');
  if (foreign) throw new FetchError('invalid', `The body is compressed with ${foreign}, which is not supported`);
  const codings = labels.flatMap((label) => LABELS.get(label) ?? []).reverse();
  if (codings.length > MAX_LAYERS)
    throw new FetchError('invalid', `The body is compressed more than ${MAX_LAYERS} times over`);
  return codings;
}

const ONE_SHOT = {
  gzip: zlib.gunzipSync,
  deflate: zlib.inflateSync,
  raw: zlib.inflateRawSync,
  br: zlib.brotliDecompressSync,
};

/** Unzips a small, flawless body at once. Anything else gives `undefined`. */
export function unzipSmall(bytes: Buffer, coding: Zip | 'raw', maxBytes = MAX_SYNC_OUTPUT): Buffer | undefined {
  const maxOutputLength = Math.min(maxBytes, MAX_SYNC_OUTPUT);
  // gzip ends with its size, which saves joining pieces.
  const size = coding === 'gzip' && bytes.length > 4 ? bytes.readUInt32LE(bytes.length - 4) : undefined;
  if (size !== undefined && size > maxOutputLength) return undefined;
  try {
    const options = { info: true, maxOutputLength, chunkSize: (size ?? 16_320) + 64 };
    const { buffer, engine } = ONE_SHOT[coding](bytes, options) as unknown as { buffer: Buffer; engine: zlib.Zlib };
    return engine.bytesWritten === bytes.length ? buffer : undefined;
  } catch {
    return undefined;
  }
}

/** A stream of bytes that can be looked into and pushed back. */
class Input {
  private held: Buffer = Buffer.alloc(0);

  constructor(private readonly source: AsyncIterator<Buffer>) {}

  /** At least `size` bytes, unless the stream ends first. They stay unread. */
  async peek(size: number): Promise<Buffer> {
    const parts = [this.held];
    for (let length = this.held.length; length < size; ) {
      const { done, value } = await this.source.next();
      if (done) break;
      parts.push(value);
      length += value.length;
    }
    if (parts.length > 1) this.held = Buffer.concat(parts);
    return this.held;
  }

  async take(size: number): Promise<Buffer> {
    const bytes = (await this.peek(size)).subarray(0, size);
    this.held = this.held.subarray(size);
    return bytes;
  }

  async next(): Promise<Buffer | undefined> {
    return this.held.length ? this.take(this.held.length) : (await this.source.next()).value;
  }

  unread(bytes: Buffer): void {
    this.held = Buffer.concat([bytes, this.held]);
  }
}

const broken = (coding: Zip, cause: string): FetchError =>
  new FetchError('network', `The ${coding} body is cut short or corrupt: ${cause}`);

/** Runs one compressed stream through `engine`, and leaves what follows it unread. */
async function* inflate(input: Input, engine: Transform & zlib.Zlib, coding: Zip): AsyncGenerator<Buffer> {
  let fed = 0;
  let last: Buffer | undefined;
  let upstream: unknown;
  const feed = async (): Promise<void> => {
    while (engine.bytesWritten === fed && !engine.destroyed) {
      last = await input.next();
      if (!last) return void engine.end();
      fed += last.length;
      await new Promise((written) => engine.write(last, written));
    }
  };
  feed().catch((error) => {
    upstream = error;
    engine.destroy(error);
  });
  try {
    yield* engine;
  } catch (error) {
    throw upstream ?? broken(coding, messageOf(error));
  }
  if (last) input.unread(last.subarray(last.length - (fed - engine.bytesWritten)));
}

const isGzip = (bytes: Buffer): boolean => bytes[0] === 0x1f && (bytes[1] ?? 0x8b) === 0x8b;

const isZlib = ([method = 0, flags = 0]: Buffer): boolean =>
  (method & 0x8f) === 8 && (method * 256 + flags) % 31 === 0 && !(flags & 0x20);

/** Brotli and raw deflate have no signature, so text is told by its lack of control bytes. */
function isPlain(sample: Buffer, coding: Zip): boolean {
  if (coding === 'gzip') return true;
  const binary = sample.subarray(0, SAMPLE).some((byte) => byte < 9 || (byte > 13 && byte < 32 && byte !== 27));
  if (binary || sample.length >= SAMPLE) return !binary;
  return !unzipSmall(sample, coding === 'br' ? 'br' : isZlib(sample) ? 'deflate' : 'raw');
}

/** Returns whether the header was free of the optional parts that zlib checks. */
async function skipGzipHeader(input: Input): Promise<boolean> {
  const [, , method, flags = 0] = await input.take(10);
  if (method !== 8) throw broken('gzip', 'its header is wrong');
  if (flags & 4) {
    const [low = 0, high = 0] = await input.take(2);
    await input.take(high * 256 + low);
  }
  for (const text of [flags & 8, flags & 16]) {
    for (let length = 0; text && (await input.take(1))[0]; length++)
      if (length > MAX_GZIP_HEADER) throw broken('gzip', 'its header has no end');
  }
  if (flags & 2) await input.take(2);
  return !(flags & 0xe2);
}

/** Undoes codings as the bytes arrive, forgiving what browsers forgive. A stream that is cut short is an error. */
export class Unzipper {
  /** Whether the strict one-shot function of the one coding would have given the same bytes. */
  exact: boolean;

  constructor(
    private readonly codings: Zip[],
    private readonly limit: Limit,
  ) {
    this.exact = codings.length === 1;
  }

  run(source: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    let bytes = source;
    for (const coding of this.codings) bytes = this.limited(this.undo(bytes, coding));
    return bytes;
  }

  private async *limited(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let size = 0;
    for await (const bytes of source) {
      size += bytes.length;
      if (size > this.limit.bytes) throw tooLarge(this.limit);
      yield bytes;
    }
  }

  private async *undo(source: AsyncIterable<Buffer>, coding: Zip): AsyncGenerator<Buffer> {
    const input = new Input(source[Symbol.asyncIterator]());
    const sample = await input.peek(SAMPLE);
    const gzipped = isGzip(sample) && (coding === 'gzip' || sample[2] === 8);
    const plain = !gzipped && isPlain(sample, coding);
    if (plain || coding === 'deflate' || (gzipped && coding !== 'gzip')) this.exact = false;
    if (gzipped) yield* this.gunzip(input);
    else if (!plain && coding === 'br') yield* inflate(input, zlib.createBrotliDecompress(STREAM_OPTIONS), coding);
    else if (!plain) {
      if (isZlib(sample)) await input.take(2);
      yield* inflate(input, zlib.createInflateRaw(STREAM_OPTIONS), coding);
    }
    // Junk is read to its end too, since the response may yet turn out to be cut short.
    for (let rest = await input.next(); rest; rest = await input.next()) {
      this.exact = false;
      if (plain) yield rest;
    }
  }

  /** The deflate stream marks its own end, so a missing or wrong trailer costs no page. */
  private async *gunzip(input: Input): AsyncGenerator<Buffer> {
    for (let more = true; more; ) {
      if (!(await skipGzipHeader(input))) this.exact = false;
      let checksum = 0;
      let size = 0;
      for await (const bytes of inflate(input, zlib.createInflateRaw(STREAM_OPTIONS), 'gzip')) {
        if (this.exact) checksum = zlib.crc32(bytes, checksum);
        size += bytes.length;
        yield bytes;
      }
      const trailer = await input.take(8);
      if (trailer.length < 8 || trailer.readUInt32LE(0) !== checksum || trailer.readUInt32LE(4) !== size)
        this.exact = false;
      const next = await input.peek(3);
      more = isGzip(next) && next[2] === 8;
    }
  }
}
