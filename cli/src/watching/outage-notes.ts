import type { FollowOptions, HubError } from '../../../shared/client/index.js';
import { note } from '../output/terminal.js';

/** Options for a long call, which tell the user of an outage instead of going quiet. */
export function outageNotes(): FollowOptions {
  let lost = false;
  return {
    onDisconnect(error: HubError): void {
      lost = true;
      note(`${error.message}; trying again`);
    },
    onConnect(): void {
      if (lost) note('the hub is back');
      lost = false;
    },
  };
}
