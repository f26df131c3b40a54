import type { Command } from 'commander';
import type { Client, SearchHit, SearchPage } from '../../../shared/client/index.js';
import { searchCaveats } from '../../../shared/client/search.js';
import { SEARCH_LIMITS } from '../../../shared/src/search.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { positiveInteger } from '../flag-values.js';
import { addExamples } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { requireNewHub } from '../hub-access/old-hub.js';
import { note, paint, print, printJson } from '../output/terminal.js';
import { oneLine, printable, shorten } from '../output/text.js';
import { withAbsolutePaths } from '../task-input/local-paths.js';
import { ago, shortId } from '../views/values.js';

interface Options extends HubOptions {
  json?: boolean;
  ids?: boolean;
  repo?: string;
  limit: number;
}

const TITLE_WIDTH = 72;

async function bestHits(client: Client, words: string, { repo, limit }: Options): Promise<SearchPage> {
  const items: SearchHit[] = [];
  let page: SearchPage | undefined;
  do {
    const left = Math.min(limit - items.length, SEARCH_LIMITS.pageItems);
    page = await client.search(words, { repo, limit: left, cursor: page?.next_cursor });
    items.push(...page.items);
  } while (page.next_cursor !== null && items.length < limit);
  return { ...page, items };
}

function hitLines({ id, spec, status, created_at, snippet }: SearchHit): string[] {
  const title = shorten(oneLine(taskTitle(spec)), TITLE_WIDTH);
  const parts = snippet.parts.map(({ text, match }) => paint(match ? 'yellow' : undefined, printable(text)));
  return [
    `${shortId(id)}  ${paint('bold', title)}  ${paint('dim', oneLine(`${status}, ${ago(created_at)}`))}`,
    `  ${paint('dim', oneLine(`${snippet.field}:`))} ${parts.join('')}`,
  ];
}

export function define(command: Command): void {
  command
    .argument('<words...>', 'in any order and inflection; all must occur')
    .option('--repo <address>', "only this repository's tasks")
    .option('-n, --limit <n>', 'how many at most', positiveInteger, 20)
    .option('--ids', 'print whole ids and nothing else');
  addHubFlags(command);
  addExamples(command, 'muster search flaky date test', 'muster search src/date-utils.ts --limit 5');
  command.action((words: string[], options: Options) =>
    withHub(options, async (client) => {
      await requireNewHub(client, 'search');
      const repo = options.repo && withAbsolutePaths({ workspace: { repo: options.repo } }, '.').workspace?.repo;
      const found = await bestHits(client, words.join(' '), { ...options, repo });
      const { items, next_cursor } = found;
      if (options.json) printJson(items);
      else if (items.length === 0) note('no task has all of these words');
      else print(options.ids ? items.map(({ id }) => oneLine(id)) : items.flatMap(hitLines));
      if (next_cursor !== null) note(`these are the best ${items.length}; --limit shows more`);
      for (const caveat of searchCaveats(found)) note(caveat);
    }),
  );
}
