// Apart from the schemas of tokens, so that the dashboard can use it without zod.

export const ROLES = ['read', 'submit', 'maintain', 'admin', 'agent'] as const;
export type Role = (typeof ROLES)[number];

const GRANTED: Record<Role, readonly Role[]> = {
  read: ['read'],
  submit: ['read', 'submit'],
  maintain: ['read', 'submit', 'maintain'],
  admin: ROLES,
  agent: ['agent'],
};

/** Whether a token with the role `held` may do what takes `needed`. */
export const grants = (held: Role, needed: Role): boolean => GRANTED[held].includes(needed);
