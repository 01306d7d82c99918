import { randomUUID } from 'node:crypto';
import type { HostBudget, Permit, Refusal } from '../src/core/budget.js';
import type { Clock } from '../src/core/clock.js';
import type { Owner } from '../src/core/records.js';
import type { Database } from './sql.js';

/** How often a crawl looks whether another wants one of its hosts. */
const POLL = 100;
/** A holder that has not answered a request for its host in this long is frozen, and loses the host. */
const FROZEN = 15_000;
/** A crawl that has not been able to look for this long no longer trusts that it holds anything. */
const TRUST = 5000;
const SHARED = "another crawl's turn";
const HAND_OVER =
  'holder = wanted_by, wanted_by = NULL, wanted_at = NULL, last_sent = CASE WHEN last_sent > ? THEN last_sent ELSE ? END';

interface Row {
  holder: string | null;
  wanted_by: string | null;
  wanted_at: number | null;
  last_sent: number;
  paused_until: number;
  pause_reason: string | null;
}

/** A host that this crawl holds. */
interface Turn {
  active: number;
  lastSent: number;
  /** When the holder before last sent to it, and the pause that anyone was told of. */
  inherited: Pick<Row, 'last_sent' | 'paused_until' | 'pause_reason'>;
  /** It is not given up before then, unless it has been used, so that each crawl gets at least a request in. */
  keepUntil: number;
  wanted: boolean;
}

async function storePause(db: Database, host: string, until: number, reason: string): Promise<void> {
  const upsert = `INSERT INTO hosts (name, paused_until, pause_reason) VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE
    SET paused_until = excluded.paused_until, pause_reason = excluded.pause_reason
    WHERE excluded.paused_until > hosts.paused_until`;
  // A store that cannot be written stops the run through its next commit.
  await db.run(upsert, [host, Math.min(Math.ceil(until), 8e15), reason]).catch(() => {});
}

/** Only the hosts' pauses, kept in the database so that they outlast a budget that is kept elsewhere. */
export async function storedPauses(db: Database, clock: Clock): Promise<HostBudget> {
  const query = 'SELECT name, paused_until, pause_reason FROM hosts WHERE paused_until > ?';
  const rows = await db.all<Row & { name: string }>(query, [Math.floor(clock.now())]);
  const pauses = new Map(rows.map((row) => [row.name, row]));
  let writing: Promise<unknown> = Promise.resolve();
  return {
    acquire: (host) => pauseOf(pauses.get(host), clock.now()) ?? { sent() {}, release() {} },
    pause(host, until, reason) {
      writing = writing.then(() => storePause(db, host, until, reason));
    },
    close: async () => void (await writing),
  };
}

function pauseOf(row: Turn['inherited'] | undefined, now: number): Refusal | undefined {
  if (!row || row.paused_until <= now) return undefined;
  return { retryAt: row.paused_until, reason: row.pause_reason ?? 'paused', paused: true };
}

/**
 * The budget of the crawls that share a database. They take turns: one holds a host, paces it alone, and hands it
 * over with the time of its last send when another asks. A crawl with a host to itself pays nothing per request.
 */
export class SharedTurns implements HostBudget {
  readonly #me: string;
  readonly #turns = new Map<string, Turn>();
  readonly #taking = new Map<string, Promise<Refusal | undefined>>();
  readonly #timer: NodeJS.Timeout;
  #lookedAt = Date.now();
  #looking?: Promise<void>;
  #writing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly db: Database,
    private readonly clock: Clock,
    owner: Owner,
    private readonly isAlive: (owner: Owner) => boolean,
  ) {
    this.#me = JSON.stringify({ ...owner, crawl: randomUUID() });
    this.#timer = setInterval(() => this.#look(), POLL).unref();
  }

  acquire(host: string, limits: { delay: number }): Permit | Refusal | Promise<Permit | Refusal> {
    const turn = this.#turns.get(host);
    if (turn && Date.now() - this.#lookedAt < TRUST) return this.#permit(turn, limits.delay);
    const taking = this.#taking.get(host) ?? this.#take(host, limits.delay).finally(() => this.#taking.delete(host));
    this.#taking.set(host, taking);
    return taking.then((refusal) => {
      const taken = this.#turns.get(host);
      return refusal ?? (taken ? this.#permit(taken, limits.delay) : this.#refusal());
    });
  }

  pause(host: string, until: number, reason: string): void {
    this.#writing = this.#writing.then(() => storePause(this.db, host, until, reason));
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await Promise.allSettled([this.#looking, this.#writing, ...this.#taking.values()]);
    await this.db.transaction(async (tx) => {
      await tx.run('UPDATE hosts SET wanted_by = NULL, wanted_at = NULL WHERE wanted_by = ?', [this.#me]);
      // The last send of all stands for each host's: it errs on the polite side, in one statement.
      const lastSent = [...this.#turns.values()].reduce((last, turn) => Math.max(last, turn.lastSent), 0);
      await tx.run(`UPDATE hosts SET ${HAND_OVER} WHERE holder = ?`, [
        Math.ceil(lastSent),
        Math.ceil(lastSent),
        this.#me,
      ]);
    });
  }

  #refusal(): Refusal {
    return { retryAt: this.clock.now() + POLL / 2, reason: SHARED };
  }

  #permit(turn: Turn, delay: number): Permit | Refusal {
    const now = this.clock.now();
    const { last_sent } = turn.inherited;
    const pause = pauseOf(turn.inherited, now);
    if (pause) return pause;
    if (delay > 0 && last_sent + delay >= now) return { retryAt: last_sent + delay + 1, reason: 'delay' };
    if (turn.wanted && turn.keepUntil <= now) return this.#refusal();
    turn.active++;
    turn.keepUntil = 0;
    return {
      sent: () => {
        turn.lastSent = this.clock.now();
      },
      release() {
        turn.active--;
      },
    };
  }

  async #take(host: string, delay: number): Promise<Refusal | undefined> {
    const me = this.#me;
    const row = await this.db.transaction(async (tx) => {
      const now = Math.ceil(this.clock.now());
      // The upsert changes nothing in a row that is there, but locks and returns it.
      const upsert =
        'INSERT INTO hosts (name, holder) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING *';
      const found = (await tx.get<Row>(upsert, [host, me])) as Row;
      if (found.holder === me) return found;
      const lost =
        found.holder !== null &&
        (!this.isAlive(JSON.parse(found.holder)) || Date.now() - (found.wanted_at ?? Infinity) > FROZEN);
      if (found.holder !== null && !lost) {
        if (found.wanted_by === null)
          await tx.run('UPDATE hosts SET wanted_by = ?, wanted_at = ? WHERE name = ?', [me, Date.now(), host]);
        return undefined;
      }
      // A holder that died may have sent something a moment ago.
      const last_sent = lost ? now : found.last_sent;
      await tx.run('UPDATE hosts SET holder = ?, wanted_by = NULL, wanted_at = NULL, last_sent = ? WHERE name = ?', [
        me,
        last_sent,
        host,
      ]);
      return { ...found, last_sent };
    });
    if (!row) {
      this.#turns.delete(host);
      return this.#refusal();
    }
    const now = this.clock.now();
    const inherited = { ...row, last_sent: Math.min(row.last_sent, now) };
    if (!this.#turns.has(host))
      this.#turns.set(host, { active: 0, lastSent: 0, inherited, keepUntil: now + delay + 1000, wanted: false });
    return undefined;
  }

  #look(): void {
    this.#looking ??= this.#handOver()
      .catch(() => {})
      .then(() => {
        this.#looking = undefined;
      });
  }

  async #handOver(): Promise<void> {
    const began = Date.now();
    if (began - this.#lookedAt >= TRUST) {
      const held = new Set(
        (await this.db.all<{ name: string }>('SELECT name FROM hosts WHERE holder = ?', [this.#me])).map(
          ({ name }) => name,
        ),
      );
      for (const host of this.#turns.keys()) if (!held.has(host)) this.#turns.delete(host);
    }
    const query = 'SELECT name, wanted_at FROM hosts WHERE holder = ? AND wanted_by IS NOT NULL';
    for (const { name, wanted_at } of await this.db.all<{ name: string; wanted_at: number }>(query, [this.#me])) {
      const turn = this.#turns.get(name);
      if (turn) turn.wanted = true;
      // A host that was handed to this crawl is its own for a moment, in which it will come and ask again.
      if (!turn && (began - wanted_at < 1000 || this.#taking.has(name))) continue;
      if (turn && (turn.active > 0 || turn.keepUntil > this.clock.now())) {
        if (began - wanted_at > TRUST)
          await this.db.run('UPDATE hosts SET wanted_at = ? WHERE name = ? AND holder = ?', [began, name, this.#me]);
        continue;
      }
      this.#turns.delete(name);
      const lastSent = Math.ceil(turn?.lastSent ?? 0);
      const handing = this.#writing.then(() =>
        this.db.run(`UPDATE hosts SET ${HAND_OVER} WHERE holder = ? AND name = ?`, [
          lastSent,
          lastSent,
          this.#me,
          name,
        ]),
      );
      // Until that is written, the row still says that the host is ours.
      this.#taking.set(
        name,
        handing
          .then(
            () => this.#refusal(),
            () => this.#refusal(),
          )
          .finally(() => this.#taking.delete(name)),
      );
      await handing;
    }
    this.#lookedAt = began;
  }
}
