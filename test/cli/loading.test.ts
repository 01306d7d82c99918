import { expect, test } from 'vitest';
import { project } from '../support/project.js';
import { serve } from '../support/site.js';

test('a spider may be written with require and module.exports', async () => {
  const site = await serve({ '/': 'ok' });
  const here = project({
    'spiders/old.js': `const { Spider } = require('spinneret');
      module.exports = class extends Spider { startUrls = ['${site.url}']; parse(page) { return { text: page.text }; } };`,
  });
  expect((await here.cli(['crawl', 'old', '-s', 'delay=0'])).code).toBe(0);
  expect(await here.items()).toEqual([{ text: 'ok' }]);
});
