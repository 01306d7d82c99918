#!/usr/bin/env node
import { existsSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';

const entry = new URL('../dist/src/bundle/cli.js', import.meta.url);
if (!existsSync(entry)) {
  console.error('Spinneret is not built yet. Run "npm install", or "npm run build", in its folder.');
  process.exit(1);
}
// A reader that closes the pipe, as `head` does, has all that it wants.
process.stdout.on('error', (error) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});
const { main } = await import(entry.href);
// With memory to spare, V8 lets garbage grow to four times what is live. Set after loading, as it voids Node's code cache.
setFlagsFromString('--heap-growing-percent=100');
process.exitCode = await main(process.argv.slice(2));
// A timer or a socket that a spider left open must not keep a nightly job from ending.
process.stdout.write('', () => process.stderr.write('', () => process.exit()));
