import type { Transport } from '../core/transport.js';

/** Sends plain requests over `http`, and makes the browser's transport only when a request asks to be rendered. */
export function mixedTransport(http: Transport, makeBrowser: () => Promise<Transport>): Transport {
  let making: Promise<Transport> | undefined;
  let made: Transport | undefined;
  const browser = async (): Promise<Transport> => {
    making ??= makeBrowser();
    made = await making;
    return made;
  };
  return {
    warmUp(request) {
      if (!request.render) return undefined;
      return made ? made.warmUp?.(request) : browser().then((transport) => transport.warmUp?.(request));
    },
    fetch: (request, context) =>
      request.render ? browser().then((transport) => transport.fetch(request, context)) : http.fetch(request, context),
    async close() {
      await Promise.all([http.close(), making?.then((transport) => transport.close())]);
    },
  };
}
