import { afterAll, beforeEach } from 'vitest';

type Cleanup = () => unknown;

const ofFile: Cleanup[] = [];
let ofTest: Cleanup[] | undefined;

async function runAll(cleanups: Cleanup[]) {
  const errors: unknown[] = [];
  for (let cleanup = cleanups.pop(); cleanup; cleanup = cleanups.pop()) {
    try {
      await cleanup();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw errors[0];
}

beforeEach(({ onTestFinished }) => {
  const cleanups: Cleanup[] = [];
  ofTest = cleanups;
  onTestFinished(() => {
    ofTest = undefined;
    return runAll(cleanups);
  });
});
afterAll(() => runAll(ofFile));

/**
 * Runs `cleanup` when the current test ends, newest first; called from `beforeAll`, when the file ends.
 * Concurrent tests have no current test, so they must not use the harness.
 */
export function onCleanup(cleanup: Cleanup) {
  (ofTest ?? ofFile).push(cleanup);
}

/** The same, for something that is made during one test and shared with the rest of the file. */
export function onFileCleanup(cleanup: Cleanup) {
  ofFile.push(cleanup);
}
