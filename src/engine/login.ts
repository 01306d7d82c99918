import { checkRequest } from '../core/check-request.js';
import { messageOf, OperationalError, UsageError } from '../core/errors.js';
import { responseOf } from '../core/middleware.js';
import type { Outcome } from '../core/outcome.js';
import { drain } from '../core/outputs.js';
import { isDraft, type Request, type RequestDraft } from '../core/request.js';
import { emptyCommit } from '../core/store.js';
import { downloadAside } from './download.js';
import { childOf, harvest } from './harvest.js';
import { Interrupted, type Runtime } from './runtime.js';
import { nameStart } from './seeder.js';
import { Visit } from './visit.js';

const MOST_STEPS = 50;
/** Times that one request may find the login lapsed, after a fresh one, before it fails. */
const MOST_LAPSES = 2;

interface Step {
  request: Request;
  hasCallback: boolean;
}

/** Runs the spider's `login()`: its requests go one after another, outside the frontier, while the crawl waits. */
export class Login {
  /** Counts up with each login, so that many requests that meet one lapse cause one login. */
  generation = 0;
  #running?: Promise<void>;

  constructor(
    private readonly runtime: Runtime,
    private readonly changed: () => void,
  ) {}

  get running(): boolean {
    return this.#running !== undefined;
  }

  /** A login that fails ends the run, with its requests pending. */
  renew(): Promise<void> {
    if (!this.runtime.spider.login) return Promise.resolve();
    this.#running ??= this.#signIn()
      .catch((error) => {
        if (error instanceof Interrupted) return;
        const message = `The spider "${this.runtime.spider.name}" could not log in: ${messageOf(error)}`;
        this.runtime.fail(error instanceof UsageError ? new UsageError(message) : new OperationalError(message));
      })
      .then(() => {
        this.generation++;
        this.#running = undefined;
        this.changed();
      });
    return this.#running;
  }

  /** If the outcome shows a lapsed login: logs in again, and gives the request to send in its place. */
  check(visit: Visit, outcome: Outcome, sentIn: number): Outcome | Promise<Outcome> {
    const { spider, stopping } = this.runtime;
    const response = responseOf(outcome);
    if (!response || !spider.isLoggedOut) return outcome;
    try {
      if (!spider.isLoggedOut(response)) return outcome;
    } catch (error) {
      return { type: 'fail', kind: 'login', message: `isLoggedOut() threw: ${messageOf(error)}`, response };
    }
    const { request } = visit;
    const current = sentIn === this.generation && !this.running;
    const lapses = (request.lapses ?? 0) + Number(current);
    if (!spider.login || lapses > MOST_LAPSES) {
      return { type: 'fail', kind: 'login', message: 'The site still treats the spider as logged out.', response };
    }
    if (current) visit.count('logins.lapsed');
    const first = request.first ?? { ...request, url: request.redirects?.[0] ?? request.url, redirects: undefined };
    return Promise.resolve(current ? this.renew() : this.#running).then((): Outcome => {
      if (stopping.aborted) throw new Interrupted();
      return { type: 'redirect', to: { ...first, lapses } };
    });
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
      throw new Error(`${outcome.url} answered ${outcome.status}.`);
    }
    if (!hasCallback) return [];
    const visit = new Visit(this.runtime, outcome.request);
    const next: Step[] = [];
    const divert = (draft: RequestDraft): boolean => {
      const child = childOf(visit, outcome, draft);
      // A plain GET for `parse` is where the crawl goes on, as after a login in Scrapy.
      if (child.callback === 'parse' && child.method === 'GET') return false;
      return next.push({ request: child, hasCallback: draft.callback !== undefined }) > 0;
    };
    const call = (): unknown => Reflect.get(spider, request.callback).call(spider, outcome, request.data);
    const harvested = await harvest(visit, outcome, request.callback, call, divert);
    void writer.write(visit.commit);
    if (!harvested)
      throw new Error(`${request.callback}() threw on ${outcome.url}: ${visit.commit.failures.at(-1)?.message}`);
    return next;
  }
}
