import type { Types } from '../sql.js';

/** The tables of tasks, tokens and schedules. */
export const serviceTables = (_: Types): string[] => [];
