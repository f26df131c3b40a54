import { createRequire } from 'node:module';

export const VERSION: string = createRequire(import.meta.url)('muster/package.json').version;
