import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/chaos/long.chaos.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    hookTimeout: 120_000,
    reporters: ['verbose'],
  },
});
