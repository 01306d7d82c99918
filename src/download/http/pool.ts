import type { Socket } from 'node:net';
import type { Clock } from '../../core/clock.js';

const MAX_IDLE = 1024;
const IDLE_LIFETIME = 30_000;
/** Servers close idle connections after two seconds or more, so one this fresh is safe for what cannot go twice. */
const FRESH = 1000;

export interface ConnectionUser {
  onData(bytes: Buffer): void;
  onClose(error?: Error): void;
}

/** A socket whose listeners are added once, however many requests it carries. */
export class Connection {
  user: ConnectionUser | undefined;
  reused = false;
  idleSince = 0;
  expires = 0;

  constructor(
    readonly socket: Socket,
    readonly key: string,
    pool: Pool,
  ) {
    const closed = (error?: Error): void => {
      const { user } = this;
      pool.discard(this);
      user?.onClose(error);
    };
    // Bytes that nobody asked for would pass for the next response.
    socket.on('data', (bytes) => (this.user ? this.user.onData(bytes) : pool.discard(this)));
    socket.on('error', closed);
    socket.allowHalfOpen = true;
    socket.on('end', () => {
      if (!this.user || socket.writableLength) return closed();
      // libuv reports a reset that comes with the last bytes as a clean end. An empty write uncovers it.
      socket.write('', (error?: NodeJS.ErrnoException | null) =>
        closed(error?.code === 'ECONNRESET' ? error : undefined),
      );
    });
    socket.on('close', () => closed(new Error('the connection was closed')));
  }
}

/** Idle connections, bounded in number and age. They never keep the process alive. */
export class Pool {
  private readonly byKey = new Map<string, Connection[]>();
  /** Oldest first. */
  private readonly idle = new Set<Connection>();
  private sweeper: NodeJS.Timeout | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly maxIdle = MAX_IDLE,
  ) {}

  take(key: string, repeatable: boolean): Connection | undefined {
    const now = this.clock.now();
    const connection = this.byKey.get(key)?.at(-1);
    if (!connection) return undefined;
    if (now >= connection.expires || (!repeatable && now - connection.idleSince > FRESH)) {
      this.discard(connection);
      return this.take(key, repeatable);
    }
    this.remove(connection);
    connection.socket.ref();
    return connection;
  }

  /** `keepAlive` is the response's header of that name. */
  release(connection: Connection, keepAlive: string | undefined): void {
    const seconds = keepAlive && /timeout=(\d+)/i.exec(keepAlive)?.[1];
    connection.user = undefined;
    connection.reused = true;
    connection.idleSince = this.clock.now();
    connection.expires = connection.idleSince + Math.min(IDLE_LIFETIME, seconds ? Number(seconds) * 800 : Infinity);
    connection.socket.resume().unref();
    this.idle.add(connection);
    const siblings = this.byKey.get(connection.key);
    if (siblings) siblings.push(connection);
    else this.byKey.set(connection.key, [connection]);
    if (this.idle.size > this.maxIdle) this.discard(this.idle.values().next().value as Connection);
    this.sweeper ??= setInterval(() => this.sweep(), IDLE_LIFETIME / 3).unref();
  }

  discard(connection: Connection): void {
    connection.user = undefined;
    this.remove(connection);
    connection.socket.destroy();
  }

  close(): void {
    for (const connection of this.idle) this.discard(connection);
    this.sweep();
  }

  private remove(connection: Connection): void {
    if (!this.idle.delete(connection)) return;
    const siblings = this.byKey.get(connection.key) ?? [];
    siblings.splice(siblings.lastIndexOf(connection), 1);
    if (!siblings.length) this.byKey.delete(connection.key);
  }

  private sweep(): void {
    const now = this.clock.now();
    for (const connection of this.idle) if (now >= connection.expires) this.discard(connection);
    if (this.idle.size) return;
    clearInterval(this.sweeper);
    this.sweeper = undefined;
  }
}
