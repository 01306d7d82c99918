/** Through npm, one Ctrl-C arrives twice: from the terminal, and passed on. */
const ECHO = 100;

/** The first Ctrl-C or SIGTERM aborts the signal, for a clean stop. A second Ctrl-C exits at once. */
export function stopSignal(tell: (message: string) => void): AbortSignal {
  const stopping = new AbortController();
  let first = 0;
  const onSignal = (): void => {
    if (stopping.signal.aborted) {
      const echo = process.env.npm_lifecycle_event !== undefined && Date.now() - first < ECHO;
      // SIGKILL's guarantees hold here too: nothing is half written.
      if (!echo) process.exit(130);
      return;
    }
    first = Date.now();
    tell('Stopping once the work in hand is done. Press Ctrl-C again to stop at once; either way it can be resumed.');
    stopping.abort();
  };
  process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  return stopping.signal;
}
