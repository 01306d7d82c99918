import { randomBytes } from 'node:crypto';
import { UsageError } from './errors.js';

// A page cannot guess the marker, so scraped text never passes for a secret(). Copies of this module share it.
const MARKER_SLOT: unique symbol = Symbol.for('spinneret.secret-marker');
const realm = globalThis as { [MARKER_SLOT]?: string };
realm[MARKER_SLOT] ??= `secret${randomBytes(9).toString('hex')}`;
const MARKER = realm[MARKER_SLOT];
const MARKED = new RegExp(`${MARKER}_(\\w+?)_${MARKER}`, 'g');

/**
 * Stands for the value of an environment variable in a request's URL, headers, form, JSON, body or proxy.
 * The value is put in when the request is sent, so that it is never stored or logged.
 */
export function secret(name: string): string {
  if (!/^[A-Za-z_]\w*$/.test(name)) {
    throw new UsageError(
      "secret() takes the name of an environment variable, as in secret('SHOP_PASSWORD'), not its value.",
    );
  }
  return `${MARKER}_${name}_${MARKER}`;
}

/** What stands for a secret in the store. */
export const placeholderOf = (name: string): string => `__secret_${name}__`;

export const holdsSecret = (text: string): boolean => text.includes(MARKER);

/** Turns each `secret()` in `text` into its stored form, and adds its name to `names`. */
export function storeSecrets(text: string, names: Set<string>): string {
  return text.replace(MARKED, (_, name: string) => {
    names.add(name);
    return placeholderOf(name);
  });
}

/** Stops the run, since every later request would fail the same way. */
export class MissingSecret extends UsageError {}

/** A value shorter than this is looked for only in the answer to the request that sent it. */
const TELLING_LENGTH = 8;

function spellings(value: string): string[] {
  const form = new URLSearchParams({ v: value }).toString().slice(2);
  const html = value.replace(/&/g, '&amp;').replace(/</g, '&lt;').replace(/>/g, '&gt;').replace(/"/g, '&quot;');
  const apostrophes = ['&#39;', '&#x27;', '&#039;'].map((entity) => html.replaceAll("'", entity));
  const url = encodeURIComponent(value.toWellFormed());
  return [...new Set([value, url, form, JSON.stringify(value).slice(1, -1), html, ...apostrophes])];
}

/** Reads a run's secrets, and takes those that it has read out of whatever is stored or shown. */
export class Secrets {
  readonly #read = new Map<string, { value: string; spellings: string[] }>();

  /** `standIn` gives a missing secret its placeholder, for a run that sends nothing. */
  constructor(
    private readonly env: Record<string, string | undefined>,
    private readonly standIn = false,
  ) {}

  get(name: string): string {
    const value = this.env[name];
    if (value) {
      if (!this.#read.has(name)) this.#read.set(name, { value, spellings: spellings(value) });
      return value;
    }
    if (this.standIn) return placeholderOf(name);
    throw new MissingSecret(
      `The secret ${name} is not set. Set the environment variable ${name} and run the command again.`,
    );
  }

  /** A setting's text with each `secret()` in it filled in. */
  reveal(text: string, encode: (value: string) => string = String): string {
    return text.replace(MARKED, (_, name: string) => encode(this.get(name)));
  }

  /** `text` without known secrets, and without the credentials of any URL. */
  redact(text: string): string {
    return this.scrubText(storeSecrets(text, new Set())).replace(/(?<=:\/\/)[^\s/@]{1,500}@/g, '***@');
  }

  /** `sent` names the secrets that the request carried. */
  scrubText(text: string, sent?: readonly string[]): string {
    let scrubbed = text;
    for (const [name, spelling] of this.#sought(sent)) scrubbed = scrubbed.replaceAll(spelling, placeholderOf(name));
    return scrubbed;
  }

  /** The same buffer, unless the server echoed a secret. */
  scrubBody(body: Buffer, sent?: readonly string[]): Buffer {
    let scrubbed = body;
    for (const [name, spelling] of this.#sought(sent)) {
      if (!scrubbed.includes(spelling)) continue;
      const bytes = Buffer.from(spelling).toString('latin1');
      scrubbed = Buffer.from(scrubbed.toString('latin1').replaceAll(bytes, placeholderOf(name)), 'latin1');
    }
    return scrubbed;
  }

  get anyRead(): boolean {
    return this.#read.size > 0;
  }

  *#sought(sent: readonly string[] | undefined): Generator<[name: string, spelling: string]> {
    for (const [name, { value, spellings }] of this.#read) {
      if (value.length < (sent?.includes(name) ? 4 : TELLING_LENGTH)) continue;
      for (const spelling of spellings) yield [name, spelling];
    }
  }
}
