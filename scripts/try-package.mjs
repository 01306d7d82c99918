// Installs the package outside the checkout, from `npm pack` and from a git URL, and uses it as a new user would.
import { equal, ok } from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), 'spinneret-package-'));
const env = { JOBS: 'max', ...process.env };
const run = (cwd, program, ...args) =>
  execFileSync(program, args, {
    cwd,
    env,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
    shell: process.platform === 'win32',
  });

function tryInstall(name, source, manifest) {
  const dir = join(scratch, name);
  mkdirSync(dir);
  writeFileSync(join(dir, 'package.json'), JSON.stringify({ name, scripts: { mine: 'kept' }, ...manifest }));
  run(dir, 'npm', 'install', source);
  run(dir, 'npx', '--no', 'spinneret', 'init', '.');
  equal(JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8')).scripts.mine, 'kept');
  const report = JSON.parse(run(dir, 'npm', 'run', '--silent', 'crawl', 'demo', '--', '--json'));
  ok(report.healthy && report.items.new === 300, `the demo stored ${report.items.new} books`);
  run(dir, process.execPath, join(root, 'node_modules/typescript/bin/tsc'), '--noEmit');
  console.log(`Installed ${name}: the demo ran, and its types resolve.`);
}

try {
  const tarball = run(root, 'npm', 'pack', '--silent', '--pack-destination', scratch).trim().split('\n').at(-1);
  tryInstall('from-a-tarball', join(scratch, tarball), {});
  tryInstall('from-git', `git+${pathToFileURL(root).href.replace(/\/$/, '')}`, { type: 'module' });
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
