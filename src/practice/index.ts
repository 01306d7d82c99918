export { type PracticeBook, practiceBook } from './books.js';
export type { PracticeChanges } from './changes.js';
export { PRACTICE_LOGIN } from './members.js';
export { PRACTICE_URL, usePracticeSite } from './share.js';
export { type PracticeOptions, type PracticeSite, type ServedRequest, startPracticeSite } from './site.js';
