import { checkRequest } from '../core/check-request.js';
import { messageOf, OperationalError, UsageError } from '../core/errors.js';
import { responseOf } from '../core/middleware.js';
import type { Fail, Outcome } from '../core/outcome.js';
import { drain } from '../core/outputs.js';
import { isDraft, type Request, type RequestDraft } from '../core/request.js';
import type { Response } from '../core/response.js';
import { emptyCommit } from '../core/store.js';
import { downloadAside } from './download.js';
import { childOf, harvest } from './harvest.js';
import { Interrupted, type Runtime } from './runtime.js';
import { nameStart } from './seeder.js';
import { Visit } from './visit.js';

const MOST_STEPS = 50;
/** Times that one request may find the login lapsed, after a fresh one, before it fails. */
const MOST_LAPSES = 2;
/** Logins in a row that open no page, after which another would only risk the account. */
const MOST_FRUITLESS = 2;

const LOGGED_OUT: Fail = { type: 'fail', kind: 'login', message: 'The site still treats the spider as logged out.' };

interface Step {
  request: Request;
  hasCallback: boolean;
}

/** Stands for a redirect's target that scope or robots.txt refused, since that is often the login page. */
function refusedHop(visit: Visit, outcome: Outcome): Response | undefined {
  const { url, redirects } = visit.request;
  if (outcome.type !== 'drop' || !redirects || (outcome.kind !== 'scope' && outcome.kind !== 'robots'))
    return undefined;
  return visit.respond({ url, status: 302, headers: { location: url }, body: Buffer.alloc(0) });
}

/** Runs the spider's `login()`: its requests go one after another, outside the frontier, while the crawl waits. */
export class Login {
  /** Counts up with each login, so that many requests that meet one lapse cause one login. */
  generation = 0;
  #running?: Promise<void>;
  #endedAt = 0;
  /** Logins since a page last came back logged in. */
  #fruitless = 0;
  #hasWorked = false;
  /** Whether the last renewal only took up another engine's login, which may itself have lapsed. */
  #borrowed = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly changed: () => void,
  ) {}

  get running(): boolean {
    return this.#running !== undefined;
  }

  /** A login that fails ends the run, with its requests pending. */
  renew(): Promise<void> {
    const { spider, sharedLogin, writer } = this.runtime;
    if (!spider.login) return Promise.resolve();
    // The others read the new cookies from the store.
    const signInForAll = (): Promise<void> => this.#signIn().then(async () => void (await writer.write(emptyCommit())));
    this.#running ??= (sharedLogin?.renew(signInForAll) ?? this.#signIn().then(() => true))
      .catch((error) => {
        if (!(error instanceof Interrupted)) this.#giveUp(error);
        return true;
      })
      .then((own) => {
        this.generation++;
        this.#borrowed = !own;
        this.#hasWorked ||= sharedLogin?.worked ?? false;
        if (own || !this.#hasWorked) this.#fruitless++;
        this.#endedAt = this.runtime.clock.now();
        this.#running = undefined;
        this.changed();
      });
    return this.#running;
  }

  /** If the outcome shows a lapsed login: logs in again, and gives the request to send in its place. */
  check(visit: Visit, outcome: Outcome, sentIn: number): Outcome | Promise<Outcome> {
    const { spider, stopping, clock } = this.runtime;
    if (!spider.isLoggedOut) return outcome;
    const { request } = visit;
    // The login page that an old lapse redirected to says nothing of the login that has been made since.
    const current = sentIn === this.generation && !this.running && (request.chainBegan ?? Infinity) >= this.#endedAt;
    if (outcome.type === 'redirect') {
      if ((request.lapses ?? 0) > MOST_LAPSES) return LOGGED_OUT;
      return { ...outcome, to: { ...outcome.to, chainBegan: current ? (request.chainBegan ?? clock.now()) : 0 } };
    }
    const response = responseOf(outcome) ?? refusedHop(visit, outcome);
    if (!response) return outcome;
    try {
      if (!spider.isLoggedOut(response)) {
        if (response.status < 300 && !this.#hasWorked) void this.runtime.sharedLogin?.opened();
        if (response.status < 300) [this.#fruitless, this.#hasWorked] = [0, true];
        return outcome;
      }
    } catch (error) {
      if (outcome.type === 'drop') return outcome;
      return { type: 'fail', kind: 'login', message: `isLoggedOut() threw: ${messageOf(error)}`, response };
    }
    const lapses = (request.lapses ?? 0) + Number(current);
    const futile = current && this.#fruitless >= MOST_FRUITLESS;
    if (futile && !this.#hasWorked) {
      this.#giveUp(
        `after login(), isLoggedOut() is still true of ${response.url}. Check the password and both methods.`,
      );
      throw new Interrupted();
    }
    const first = request.first ?? { ...request, url: request.redirects?.[0] ?? request.url, redirects: undefined };
    if (!spider.login || futile || lapses > MOST_LAPSES) {
      const last = !spider.login || (request.lapses ?? 0) > MOST_LAPSES;
      if (last && !request.redirects) return { ...LOGGED_OUT, response };
      // It fails as the page asked for, under no key: a login page that kept one would swallow later redirects to it.
      return { type: 'redirect', to: { ...first, lapses: MOST_LAPSES + 1, dedupe: false, chainBegan: undefined } };
    }
    if (current) visit.count('logins.lapsed');
    return Promise.resolve(current ? this.renew() : this.#running).then((): Outcome => {
      if (stopping.aborted) throw new Interrupted();
      return {
        type: 'redirect',
        to: { ...first, lapses: this.#borrowed ? request.lapses : lapses, chainBegan: undefined },
      };
    });
  }

  #giveUp(cause: unknown): void {
    const message = `The spider "${this.runtime.spider.name}" could not log in: ${messageOf(cause)}`;
    this.runtime.fail(cause instanceof UsageError ? new UsageError(message) : new OperationalError(message));
  }

  async #signIn(): Promise<void> {
    const { spider, nameOf, writer } = this.runtime;
    const steps: Step[] = [];
    const named = emptyCommit();
    await drain(spider.login?.(), (output) => {
      if (!isDraft(output)) throw new UsageError('login() must yield requests.');
      const request = checkRequest(output, nameOf);
      nameStart(this.runtime, named, request);
      steps.push({ request, hasCallback: output.callback !== undefined });
    });
    void writer.write(named);
    for (let taken = 0, step = steps.shift(); step; step = steps.shift()) {
      if (++taken > MOST_STEPS)
        throw new UsageError(`it took over ${MOST_STEPS} requests. Put the crawl's own in startUrls.`);
      steps.unshift(...(await this.#take(step)));
    }
  }

  /** Sends one step, and returns those that its callback yields. */
  async #take({ request, hasCallback }: Step): Promise<Step[]> {
    const { spider, writer } = this.runtime;
    const outcome = await downloadAside(this.runtime, request, { askedBy: 'login', skip: [] });
    if (outcome.type !== 'response') throw new Error(`${request.url}: ${outcome.message}`);
    if (outcome.status > 299 && !request.allowStatus?.includes(outcome.status)) {
      const hint = request.secrets && outcome.status < 500 ? ` Check ${request.secrets.join(' and ')}.` : '';
      throw new Error(`${outcome.url} answered ${outcome.status}.${hint}`);
    }
    if (!hasCallback) {
      if (request.secrets && outcome.css('input[type=password]').length > 0 && spider.isLoggedOut?.(outcome)) {
        const advice = `Check ${request.secrets.join(' and ')}, and the names of the form's fields.`;
        throw new Error(`${outcome.url} asks for the password again. ${advice}`);
      }
      return [];
    }
    const visit = new Visit(this.runtime, outcome.request);
    const next: Step[] = [];
    const divert = (draft: RequestDraft): boolean => {
      const child = childOf(visit, outcome, draft);
      // A plain GET for `parse` is where the crawl goes on, as after a login in Scrapy.
      if (child.callback === 'parse' && child.method === 'GET') return false;
      return next.push({ request: child, hasCallback: draft.callback !== undefined }) > 0;
    };
    const call = (): unknown => Reflect.get(spider, request.callback).call(spider, outcome, request.data);
    const harvested = await harvest(visit, outcome, request.callback, call, { divert });
    // This throw stops the run and loses no page, so it must not count against the resume that logs in.
    visit.commit.counts.delete('callbacks.threw');
    void writer.write(visit.commit);
    if (!harvested)
      throw new Error(`${request.callback}() threw on ${outcome.url}: ${visit.commit.failures.at(-1)?.message}`);
    return next;
  }
}
