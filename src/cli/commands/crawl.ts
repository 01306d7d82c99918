import type { Command } from 'commander';
import { crawl } from '../../app/crawl.js';
import { loadSpider } from '../../app/project.js';
import { printable } from '../../core/text.js';
import { reportText } from '../../health/report.js';
import { type CommonFlags, collect, command, parseArgs } from '../common.js';
import { guardProcess } from '../crash.js';
import { Display } from '../display.js';
import { refuseSwallowedFlags } from '../npm-flags.js';
import { print, printJson } from '../print.js';
import { stopSignal } from '../signals.js';

interface Flags extends CommonFlags {
  output?: string[];
  fresh?: boolean;
}

export function register(program: Command): void {
  command(program, 'crawl <spider> [key=value...]', 'run a spider, or resume its unfinished run', [
    'crawl demo',
    'crawl site url=https://example.com/ -s maxPages=100 -o pages.csv',
  ])
    .option(
      '-o, --output <file>',
      "write the run's items: .jsonl, .json, .csv, .xml or .parquet; may be repeated",
      collect,
    )
    .option('--fresh', 'start a new run even if there is one to resume')
    .action(async (name: string, pairs: string[], flags: Flags) => {
      refuseSwallowedFlags(name, ['--fresh', '--json', '--fleet', '--detach', '--output', '-o', '--set'], pairs);
      const args = parseArgs(pairs);
      const display = new Display();
      const signal = stopSignal((message) => display.log('warn', message));
      const { Spider, config } = await loadSpider(process.cwd(), name);
      const { set, output, fresh } = flags;
      const options = {
        name,
        args,
        config,
        flags: set,
        output,
        fresh,
        signal,
        guard: guardProcess(),
        log: display.log,
        onProgress: display.progress,
      };
      const report = await crawl(Spider, options).finally(() => display.close());
      process.exitCode = report.exitCode;
      // With -o -, stdout holds the items alone.
      if (output?.includes('-')) process.stderr.write(`${reportText(report)}\n`);
      else await (flags.json ? printJson(report) : print(reportText(report)));
      // Cron and CI show stderr, and an unattended failure has to say why there.
      if (!process.stdout.isTTY) {
        for (const { severity, message } of report.findings)
          if (severity !== 'warning') display.log('error', printable(message));
      }
    });
}
