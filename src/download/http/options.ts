import type { Clock } from '../../core/clock.js';
import type { Resolver } from '../../core/transport.js';

/** Times are in milliseconds, where 0 means no limit. Sizes are in bytes, after unzipping. */
export interface HttpOptions {
  /** For the connection with its TLS and proxy handshakes. */
  connectTimeout: number;
  /** For each silence once the request is sent. */
  readTimeout: number;
  /** For everything, through the last byte. */
  timeout: number;
  maxBytes: number;
  /** The limit of a body that goes to disk. The default is `maxBytes`. */
  maxFileBytes?: number;
  /** Extra certificate authorities, as PEM text. */
  ca?: string;
  resolver?: Resolver;
  clock?: Clock;
}
