import type { Middleware } from '../src/core/middleware.js';
import { isIdempotent } from '../src/core/request.js';

const SENT_TWICE =
  'render.unless found nothing, and rendering would send the request a second time. Set idempotent: true, or use render: true.';

/** Carries out `render: { unless }`: plain HTTP first, and the browser only if the selector is missing. */
export function render(): Middleware {
  return {
    name: 'render',
    handle(request, next, { stored }) {
      if (request.render?.unless === undefined) return next();
      const { unless, ...options } = request.render;
      return next({ ...request, render: undefined }).then((outcome) => {
        if (outcome.type !== 'response' || outcome.status >= 300 || outcome.css(unless).length > 0) return outcome;
        // A browser adds nothing to a PDF or to JSON.
        if (outcome.headers['content-type']?.includes('html') === false) return outcome;
        if (!isIdempotent(request)) return { type: 'fail', kind: 'render', message: SENT_TWICE, response: outcome };
        return { type: 'redirect', to: { ...stored, render: options } };
      });
    },
  };
}
