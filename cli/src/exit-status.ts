export const EXIT = { failed: 1, usage: 2, timedOut: 124, interrupted: 130 } as const;
