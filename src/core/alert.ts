/** One message for people. It is plain data, so that it can wait in the outbox. */
export interface Alert {
  /** The same on every try, so that a receiver can drop a repeat. */
  id: string;
  /** Names the fault. A recovery carries the key of the fault that it ends. */
  key: string;
  /** A warning mentions the configured people; a critical alert reaches everyone, and pages. */
  severity: 'warning' | 'critical' | 'recovery';
  spider: string;
  title: string;
  /** The findings, in our own words. */
  lines: string[];
  /** Text from the site. It is the first to go when a message is too long or is refused. */
  excerpts: string[];
  /** Milliseconds since 1970. */
  at: number;
}

/** How one try at sending ended. */
export type SendResult =
  | { ok: true }
  | {
      ok: false;
      /** Whether another try might end differently with the settings unchanged. */
      retry: boolean;
      /** Milliseconds that the service wants to be left alone. */
      retryAfter?: number;
      /** Holds no URL and no secret. */
      reason: string;
    };
