import { expect, onTestFinished, test, vi } from 'vitest';
import { stopSignal } from '../../src/cli/signals.js';

test('a second Ctrl-C lets the run hand itself back, but only for a second', () => {
  vi.useFakeTimers();
  onTestFinished(() => {
    vi.useRealTimers();
    vi.restoreAllMocks();
  });
  const on = vi.spyOn(process, 'on').mockReturnThis();
  const exit = vi.spyOn(process, 'exit').mockImplementation(() => {});
  const hurry = new AbortController();
  const signal = stopSignal(() => {}, hurry);
  const [, press] = on.mock.calls.find(([name]) => name === 'SIGINT');
  press();
  expect([signal.aborted, hurry.signal.aborted]).toEqual([true, false]);
  vi.advanceTimersByTime(500);
  press();
  expect(hurry.signal.aborted).toBe(true);
  expect(exit).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1000);
  expect(exit).toHaveBeenCalledWith(130);
});
