import { FetchError } from '../../core/errors.js';
import { TOKEN } from '../../core/http.js';

// Chromium allows four bytes of junk first, any case, and a missing version or status.
const STATUS_LINE = /^(.{0,4}?)http(?:\/(\d)(?:\.(\d))?)?\S*[ \t]*(\d{1,9})?/is;
const STRICT_STATUS_LINE = /^HTTP\/1\.[01] \d{3}(?: |$)/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const CONTROL = /[\x00-\x08\x0a-\x1f\x7f]/;
/** Few servers mean to send a longer line. */
const USUAL_LINE = 16 * 1024;

const isBlank = (code: number): boolean => code === 32 || code === 9;

/** Unlike `String.trim`, keeps byte A0, which may end a UTF-8 character. */
function trimBlanks(text: string, from = 0, to = text.length): string {
  while (from < to && isBlank(text.charCodeAt(from))) from++;
  while (to > from && isBlank(text.charCodeAt(to - 1))) to--;
  return text.slice(from, to);
}

/** The members of a comma-separated field, in lower case. */
export function members(value: string | undefined): string[] {
  return value ? value.split(',').map((member) => member.trim().toLowerCase()) : [];
}

/** A response's status and fields, built a line at a time. */
export class Head {
  readonly status: number;
  /** Whether it is older than HTTP/1.1. */
  readonly legacy: boolean;
  readonly headers: Record<string, string> = {};
  setCookies: string[] | undefined;
  /** Whether anything had to be forgiven. */
  odd: boolean;
  private name = '';
  private value = '';

  constructor(statusLine: string) {
    const match = STATUS_LINE.exec(statusLine);
    if (!match) throw new FetchError('network', 'The server answered with something other than HTTP');
    this.status = Number(match[4] ?? 200);
    this.legacy = Number(match[2] ?? 1) * 10 + Number(match[3] ?? 0) < 11;
    this.odd = !STRICT_STATUS_LINE.test(statusLine);
  }

  /** Takes the next line. The empty one completes the head. */
  add(line: string): void {
    if (line.length > USUAL_LINE) this.odd = true;
    if (CONTROL.test(line)) {
      this.odd = true;
      line = line.replace(/[\0\r]/g, ' ');
    }
    if (isBlank(line.charCodeAt(0))) {
      this.odd = true;
      const more = trimBlanks(line);
      if (more) this.value += this.value ? ` ${more}` : more;
      return;
    }
    if (this.name) this.store(this.name, this.value);
    this.name = '';
    if (!line) return;
    const colon = line.indexOf(':');
    const name = trimBlanks(line, 0, Math.max(0, colon));
    if (TOKEN.test(name)) this.name = name.toLowerCase();
    if (!this.name || name.length !== colon) this.odd = true;
    this.value = trimBlanks(line, colon + 1);
  }

  private store(name: string, value: string): void {
    if (name === 'set-cookie') {
      this.setCookies ??= [];
      this.setCookies.push(value);
    } else if (!Object.hasOwn(this.headers, name)) this.headers[name] = value;
    else if (name !== 'location') this.headers[name] += `, ${value}`;
    else if (this.headers[name] !== value)
      throw new FetchError('invalid', 'The response has two different Location headers');
  }
}
