import { readdirSync, readFileSync } from 'node:fs';
import { builtinModules } from 'node:module';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/project.js';

const LEAVES = [
  'middlewares',
  'pipelines',
  'storage',
  'src/extract',
  'src/download',
  'src/engine',
  'src/health',
  'src/practice',
];
const INNER = ['src/core', ...LEAVES];
const MAY_IMPORT = {
  'src/core': [],
  ...Object.fromEntries(LEAVES.map((folder) => [folder, ['src/core']])),
  'src/app': INNER,
  'src/fleet': [...INNER, 'src/app'],
  'src/server': [...INNER, 'src/app', 'src/fleet'],
  'src/cli': [...INNER, 'src/index.ts', 'src/app', 'src/fleet', 'src/server'],
  'src/index.ts': [...INNER, 'src/app'],
};

const folderOf = (path) => Object.keys(MAY_IMPORT).find((folder) => path.startsWith(folder.replace('.ts', '.')));

const imports = ['src', 'middlewares', 'pipelines', 'storage']
  .flatMap((top) =>
    readdirSync(join(ROOT, top), { recursive: true }).map((name) => `${top}/${name.replaceAll('\\', '/')}`),
  )
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) => {
    // Template literals hold the code of generated spiders, whose imports are not ours.
    const source = readFileSync(join(ROOT, file), 'utf8').replace(/`(?:[^`\\]|\\.)*`/gs, (text) =>
      text.includes("from 'spinneret") ? '' : text,
    );
    const found = source.matchAll(
      /(?:^(?:import|export|\}) ?[^;'\n]*from |\bimport\(|\b(?:require|load)\w*\(|\.url\)\()\s*'([^'\s]+)'/gm,
    );
    return [...found].map(([, target]) => ({
      file,
      target: target.startsWith('.') ? posix.join(posix.dirname(file), target) : undefined,
      name: target,
    }));
  });

test('imports point inward', () => {
  const local = imports.filter(({ target }) => target);
  expect(local.length).toBeGreaterThan(500);
  const outward = local.filter(
    ({ file, target }) => ![folderOf(file), ...MAY_IMPORT[folderOf(file)]].includes(folderOf(target)),
  );
  expect(outward.map(({ file, name }) => `${file} imports ${name}`)).toEqual([]);
});

test('the core does no I/O', () => {
  const io = imports.filter(
    ({ file, name }) => file.startsWith('src/core') && /^node:(fs|https?|dns|tls|child_process)/.test(name),
  );
  expect(io).toEqual([]);
});

test('one file alone imports sqlite3', () => {
  expect([...new Set(imports.filter(({ name }) => name === 'sqlite3').map(({ file }) => file))]).toEqual([
    'storage/sqlite.ts',
  ]);
});

test('the dependencies are exactly the packages that the source imports', () => {
  const { dependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const packages = imports
    .filter(({ target, name }) => !target && !name.startsWith('node:') && !builtinModules.includes(name))
    .map(({ name }) => name.split('/', name.startsWith('@') ? 2 : 1).join('/'));
  // Users' editors need Node's types to read ours.
  expect([...new Set([...packages, '@types/node'])].sort()).toEqual(Object.keys(dependencies).sort());
});
