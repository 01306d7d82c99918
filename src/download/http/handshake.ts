import type { Socket } from 'node:net';

/** Waits for `event`. Rejects if the socket fails or closes first. */
export function when(socket: Socket, event: string): Promise<void> {
  return new Promise((resolve, reject) => {
    const settle = (error?: Error): void => {
      socket.off(event, settle).off('error', settle).off('close', closed);
      if (error) reject(error);
      else resolve();
    };
    const closed = (): void => settle(socket.errored ?? new Error('the connection was closed'));
    if (socket.destroyed) closed();
    else socket.on(event, settle).on('error', settle).on('close', closed);
  });
}

/** The next `size` bytes, or without a size whatever comes next. */
export async function receive(socket: Socket, size?: number): Promise<Buffer> {
  for (;;) {
    const bytes: Buffer | null = socket.read(size);
    if (bytes && bytes.length >= (size ?? 1)) return bytes;
    await when(socket, 'readable');
  }
}
