import { randomUUID } from 'node:crypto';
import type { Pipeline } from '../src/core/pipeline.js';
import { storageProblem, storedJson } from './storable.js';

/** Stages each item for its page's commit. Without `dedupe` before it, every item is a new one. */
export function upsert(): Pipeline {
  return {
    name: 'upsert',
    process(item, { key, stage, reject }) {
      const problem = storageProblem(item);
      if (problem) return reject(problem);
      stage(key ?? JSON.stringify([randomUUID()]), storedJson(item));
      return item;
    },
  };
}
