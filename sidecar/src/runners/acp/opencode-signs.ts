// In the protocol, opencode says nothing of a retry, and gives the tokens of its last request alone.

import { parse } from 'jsonc-parser';
import type { Timer } from '../../../../shared/src/clock.js';
import { isObject } from '../../../../shared/src/json-object.js';
import { faultOf } from '../presets/faults.js';
import { count, usageOf, withCacheWrites } from '../presets/metering.js';
import type { AcpPreset, Records, Signs } from './acp-preset.js';
import type { Headway } from './headway.js';

const READ_LENGTH = 4_000;
const LOG_LINE = /^timestamp=\S+ level=\w+ run=\w+ message=("stream error"|stream|asking) (.*)/;
const ERROR = / error(?:\.\w+)*=("(?:[^"\\]|\\.)*"?|\S+)/;
const WAIT_FOR_REQUEST_MS = 10_000;

function errorIn(fields: string): string {
  const value = ERROR.exec(fields)?.[1] ?? 'an unknown error';
  return String(value.startsWith('"') ? parse(value) : value).replace(/^AI_\w+: /, '');
}

/** Reads opencode's log. */
export class OpencodeSigns implements Signs {
  requests = 0;
  /** The permissions that it has logged, less those that it has requested. Either may be seen first. */
  private unrequested = 0;
  private stuck?: Timer;

  constructor(private readonly headway: Headway) {}

  stderr(line: string): void {
    const [, message, fields = ''] = LOG_LINE.exec(line.slice(0, READ_LENGTH)) ?? [];
    // A small request, as for a title, fails without failing the turn.
    if (!message || fields.includes(' small=true ')) return;
    if (message === 'stream' && !fields.includes(' mode=subagent')) this.requests++;
    if (message === 'stream') this.headway.requestBegan();
    else if (message === 'asking') this.asking(/ permission=(\S+)/.exec(fields)?.[1] ?? 'a tool');
    else this.headway.requestFailed(faultOf(errorIn(fields), undefined, 'provider'));
  }

  permissionRequested(): void {
    if (--this.unrequested > 0) return;
    this.stuck?.cancel();
    this.stuck = undefined;
  }

  /** It does not pass on a subagent's request, and the subagent then waits for ever. */
  private asking(permission: string): void {
    if (++this.unrequested <= 0) return;
    const message = `A subagent waits for the permission "${permission}", which opencode never asks Muster for. In opencode's "permission" settings, make it "allow" or "deny"`;
    this.stuck ??= this.headway.failAfter(WAIT_FOR_REQUEST_MS, { kind: 'other', message });
  }
}

/** Its database has the sums of a session, and those of its subagents. An id holds nothing that SQL would have to quote. */
export const opencodeRecords: AcpPreset['records'] = {
  args: (id) => [
    ...['db', '--format', 'json'],
    `with recursive tree(id) as (select '${id}' union select session.id from session join tree on parent_id = tree.id)
     select sum(cost) as cost, sum(tokens_input) as input, sum(tokens_output + tokens_reasoning) as output,
       sum(tokens_cache_read) as cached, sum(tokens_cache_write) as written,
       (select json_extract(data, '$.error.data.statusCode') from message where session_id = '${id}'
        order by time_created desc, id desc limit 1) as status,
       (select json_extract(data, '$.finish') from message where session_id = '${id}'
        order by time_created desc, id desc limit 1) as finish
     from session where id in tree`,
  ],
  parse(printed): Records | undefined {
    const row: unknown = parse(printed)?.[0];
    if (!isObject(row) || typeof row.input !== 'number') return undefined;
    const input = count(row.input) + count(row.cached) + count(row.written);
    // It gives a cost of 0 for a model whose prices it does not know.
    const totals = withCacheWrites(usageOf(input, row.cached, row.output, row.cost || null), row.written);
    return { totals, status: count(row.status) || undefined, finishReason: String(row.finish) };
  },
};
