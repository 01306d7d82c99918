import type { Middleware } from '../src/core/middleware.js';

/** Carries out `render: { unless }`: plain HTTP first, and the browser only if the selector is missing. */
export function render(): Middleware {
  return {
    name: 'render',
    handle(request, next, { stored }) {
      if (request.render?.unless === undefined) return next();
      const { unless, ...options } = request.render;
      return next({ ...request, render: undefined }).then((outcome) => {
        if (outcome.type !== 'response' || outcome.status >= 300 || outcome.css(unless).length > 0) return outcome;
        return { type: 'redirect', to: { ...stored, render: options } };
      });
    },
  };
}
