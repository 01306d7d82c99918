import { Worker } from 'node:worker_threads';
import { formatDuration } from '../core/units.js';

const TICK = 500;

// It counts its own ticks and not the time, so a machine that was asleep, or a process that was stopped, is no hang.
const WATCH = `
const { pulse, ticks, message } = require('node:worker_threads').workerData;
setInterval(() => {
  if (Atomics.add(pulse, 0, 1) < ticks) return;
  try { require('node:fs').writeSync(2, message); } catch {}
  process.kill(process.pid, 'SIGKILL');
}, ${TICK});`;

/**
 * Kills the process if its event loop stands still for `limit` milliseconds, as in a callback's endless loop, which
 * nothing on the main thread could end. The next `crawl` resumes, and sets aside a page that does it three times.
 * Returns the way to stop watching.
 */
export function startSentinel(limit: number): () => void {
  const pulse = new Int32Array(new SharedArrayBuffer(4));
  const message = `The process has been stuck for longer than callbackTimeout (${formatDuration(limit)}), and is killed. Run the same command again to resume.\n`;
  const timer = setInterval(() => Atomics.store(pulse, 0, 0), TICK).unref();
  // A short limit is meant for callbacks that wait. A busy machine can hold up the loop for longer than that.
  const workerData = { pulse, ticks: Math.ceil(Math.max(limit, 2000) / TICK) + 1, message };
  const worker = new Worker(WATCH, { eval: true, workerData, execArgv: [] }).on('error', () => {});
  worker.unref();
  return () => {
    clearInterval(timer);
    void worker.terminate();
  };
}
