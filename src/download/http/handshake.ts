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
  // Bytes left in the socket would signal `readable` again at once, so all are taken and the surplus is put back.
  let bytes = Buffer.alloc(0);
  while (bytes.length < (size ?? 1)) {
    const more: Buffer | null = socket.read();
    if (more) bytes = Buffer.concat([bytes, more]);
    else await when(socket, 'readable');
  }
  if (size && bytes.length > size) socket.unshift(bytes.subarray(size));
  return bytes.subarray(0, size);
}
