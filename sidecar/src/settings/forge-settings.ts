// The `forge` of an entry of `repositories`: where its pull requests are opened.
import { resolve } from 'node:path';
import { z } from 'zod';
import { expandHome } from '../../../shared/src/node/paths.js';
import { variableNameSchema } from '../../../shared/src/task-spec.js';
import { strictObject } from '../../../shared/src/validation.js';

export const forgeSchema = strictObject({
  type: z.enum(['github', 'gitea']),
  url: z.url({ protocol: /^https?$/ }).optional(),
  token_file: z.string().min(1).optional(),
  token_env: variableNameSchema.optional(),
});
export type ForgeSettings = z.output<typeof forgeSchema>;

export function anchorForge(forge: ForgeSettings, folder: string): ForgeSettings {
  return forge.token_file === undefined
    ? forge
    : { ...forge, token_file: resolve(folder, expandHome(forge.token_file)) };
}
