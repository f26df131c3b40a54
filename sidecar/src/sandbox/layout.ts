// Where things are, as a sandboxed task sees them. They are the same on every machine and in every attempt.

export const WORKSPACE = '/workspace';
/** Read-only but for the home and the outbox. It is the folder `sandbox` of the attempt. */
export const OWN = '/sandbox';
export const HOME = `${OWN}/home`;

/** The folders in `OWN`. */
export const PARTS = {
  home: 'home',
  /** For what the task hands to the sidecar. */
  outbox: 'out',
  /** For what the sidecar hands to the task. */
  inbox: 'in',
  sockets: 'net',
  /** The repository's history, which the checkout borrows. */
  objects: 'objects',
} as const;

/** Whoever the sidecar's user is. */
export const USER = { name: 'agent', id: 1000, host: 'sandbox' };
