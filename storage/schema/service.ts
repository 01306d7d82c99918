import type { Types } from '../sql.js';

/** The tables of tokens, the dashboard's sessions, and schedules. */
export const serviceTables = ({ serial, int, text }: Types): string[] => [
  `CREATE TABLE tokens (
    id ${serial}, tenant ${text} NOT NULL, label ${text} NOT NULL, hash ${text} NOT NULL UNIQUE,
    created_at ${int} NOT NULL, revoked_at ${int})`,

  `CREATE TABLE sign_ins (hash ${text} PRIMARY KEY, token_id ${int} NOT NULL, expires_at ${int} NOT NULL)`,

  `CREATE TABLE firings (schedule ${text} PRIMARY KEY, due_at ${int} NOT NULL, outcome ${text} NOT NULL)`,
];
