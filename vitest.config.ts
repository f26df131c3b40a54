import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['{shared,hub,sidecar,cli,test}/**/*.test.ts'],
    exclude: ['**/node_modules/**', 'test/agents/**', 'test/bench/**', 'test/install/**'],
    globalSetup: ['test/support/global-setup.ts'],
    // `npm test` leaves these out, to stay under five minutes on two cores. CI runs them next.
    tags: [{ name: 'slow' }],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Most tests wait on other processes, so more workers than cores is still quicker.
    maxWorkers: 4,
  },
});
