import type { Types } from '../sql.js';

/** The tables of health checks and alerts. */
export const healthTables = (_: Types): string[] => [];
