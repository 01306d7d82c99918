import { startPracticeSite } from 'spinneret/practice';
import { onTestFinished } from 'vitest';

/** A practice site on a port of its own, which closes with the test. */
export async function practiceSite() {
  const site = await startPracticeSite();
  onTestFinished(() => site.close());
  return site;
}
