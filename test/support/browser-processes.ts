import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';

/** A flag that Chromium ignores, and a way to list the process groups of the browsers that were given it. */
export function marked() {
  const flag = `--spinneret-test=${randomUUID()}`;
  const processes = () =>
    execFileSync('ps', ['-A', '-ww', '-o', 'pgid=,stat=,args='], { encoding: 'utf8', maxBuffer: 2 ** 26 })
      .split('\n')
      .map((line) => line.trim().split(/\s+/))
      .filter(([, state]) => state && !state.startsWith('Z'));
  return {
    flag,
    browsers: () => [
      ...new Set(
        processes()
          .filter((row) => row.includes(flag))
          .map(([group]) => Number(group)),
      ),
    ],
    commandLine: (pid) => execFileSync('ps', ['-ww', '-o', 'args=', '-p', `${pid}`], { encoding: 'utf8' }),
    members: (group) => processes().filter(([own]) => Number(own) === group),
  };
}
