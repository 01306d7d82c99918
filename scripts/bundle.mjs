// Joins what tsc wrote into a few files, since loading some 250 modules one by one would be most of a crawl's start.
import { rmSync } from 'node:fs';
import { build } from 'esbuild';

// As deep as the modules that find the package's root from their own URL.
const outdir = 'dist/src/bundle';

rmSync(outdir, { recursive: true, force: true });
await build({
  entryPoints: {
    index: 'dist/src/index.js',
    practice: 'dist/src/practice/index.js',
    cli: 'dist/src/cli/main.js',
    child: 'dist/src/server/child/main.js',
  },
  outdir,
  bundle: true,
  // What is imported lazily stays in files of its own, and what the entries share is loaded once.
  splitting: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  target: 'node20',
  logLevel: 'warning',
});
