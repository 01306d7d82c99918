import type { Counts } from './records.js';

// Latencies are counted in buckets a fifth apart, so that percentiles add up across resumes and shards.
const GROWTH = 1.2;
const PREFIX = 'latency.';

/** The name of the count for a latency in milliseconds. */
export function latencyCount(ms: number): string {
  return PREFIX + Math.ceil(GROWTH ** Math.ceil(Math.log(Math.max(1, ms)) / Math.log(GROWTH)));
}

/** How many latencies were at most each bound, and above the one before. */
export function latencyBuckets(counts: Counts): [bound: number, count: number][] {
  return Object.entries(counts)
    .filter(([name]) => name.startsWith(PREFIX))
    .map(([name, count]): [number, number] => [Number(name.slice(PREFIX.length)), count])
    .sort(([a], [b]) => a - b);
}
