/** @module-tag slow */
import { expect, it, vi } from 'vitest';
import { ANY_ROOM } from '../../hub/src/memory/room.js';
import { PAST_THE_END } from '../../hub/src/store/db/page.js';
import { StoreUnavailable } from '../../hub/src/store/db/sql.js';
import { ERA_SEQS } from '../../hub/src/store/queue/full-text/entries.js';
import { createFullText } from '../../hub/src/store/queue/full-text/full-text.js';
import { createRecords } from '../../hub/src/store/records.js';
import { systemClock } from '../../shared/src/clock.js';
import { SEARCH_LIMITS } from '../../shared/src/search.js';
import { describeStores } from '../support/index.js';
import { openRig, ref } from './rig.js';

const REPO = 'https://example.com/team/shop.git';
const changed = (...paths: string[]) => ({ changes: { files: paths.length, insertions: 1, deletions: 0, paths } });

async function searchRig(kind) {
  const rig = await openRig(kind);
  const { fullText, contexts } = createRecords(rig.database, rig.store, systemClock);
  const agent = await rig.connect('box', {
    runners: [{ name: 'agent' }],
    capabilities: ['recall', 'checkpoints', 'catch_up'],
  });
  async function run(task, output = '', result = {}) {
    const id = await rig.submit({ runner: 'agent', ...task });
    await agent.finish(await agent.start(), { result: { output, ...result } });
    return id;
  }
  async function hits(q: string, repo?: string) {
    const { ranked, words } = await fullText.search.find(q, repo);
    return fullText.search.describe(ranked.slice(0, 20), words, ANY_ROOM);
  }
  return {
    ...rig,
    ...fullText,
    agent,
    run,
    hits,
    find: async (q: string, repo?: string) => [...(await hits(q, repo)).keys()],
    queue: async (count: number, task) =>
      (await rig.store.batches.submit({ tasks: Array(count).fill({ runner: 'absent', ...task }) }, 'tester')).receipt
        .task_ids,
    count: async (table: string) => (await rig.database.read.all(`SELECT count(*) AS n FROM ${table}`))[0].n,
    judge: (id: string, verdict) => rig.store.tasks.review(id, { verdict }, 'tester'),
    contextOf: async (attempt) => contexts.get(await rig.store.tasks.attempt(ref(attempt))),
  };
}

describeStores('ranked search', (kind) => {
  it('folds letters with a stroke, and shows no mark that turns a snippet round', async () => {
    const { run, hits } = await searchRig(kind);
    const id = await run({ prompt: 'Look' }, 'Added \u202eŁódź and Søren');
    const found = await hits('add lodz soren');
    expect([...found.keys()]).toEqual([id]);
    expect(JSON.stringify(found.get(id))).not.toContain('\u202e');
  });

  it('finds a task from words of its answer in another order or inflection, and marks them', async () => {
    const { run, hits, find } = await searchRig(kind);
    const id = await run(
      { prompt: 'Look into it' },
      'The parser was \x1b[31mdropping\x1b[0m\ntime zones <b>silently</b>.',
    );
    await run({ prompt: 'Speed up the parser' }, 'Done');
    expect(await find('the zone dropped by parsers')).toEqual([id]);
    const { field, parts } = (await hits('zone dropped')).get(id).snippet;
    expect(field).toBe('answer');
    expect(parts.map(({ text, match }) => (match ? `[${text}]` : text)).join('')).toBe(
      'The parser was [dropping] time [zones] <b>silently</b>.',
    );
  });

  it('reads a query as text, in any script', async () => {
    const { run, find } = await searchRig(kind);
    const id = await run(
      {
        name: 'Café menü',
        prompt: 'To be near parseDate on GitHub\0 \ud800',
        env: { KEY: 'hunter2' },
        input: 'hidden',
      },
      '日付の解析を修正しました Привет javascript ＡＢＣ',
      changed('src/date-utils.ts'),
    );
    const found = ['cafe MENU', 'src/date-utils.ts', 'utils', 'parse date', 'parsedate', 'parse_date', 'DateParse'];
    found.push('github', 'JavaScript', '解析', '修', 'привет', 'abc', 'to be', 'NEAR(cafe menu)', '"cafe', '-cafe*');
    found.push("menu:'cafe' & !date |", 'cafe\0menu\\', 'cafe \udc00', 'cafe AND menu', '_cafe ?');
    for (const q of found) expect(await find(q), q).toEqual([id]);
    for (const q of ['hunter2', 'hidden', 'caf*', 'cafe OR absent', '析解', '_long0', 'x'.repeat(1_000)]) {
      expect(await find(q), q).toEqual([]);
    }
    await expect(find(' "*\0 ')).rejects.toThrow('must have a letter or a digit');
    await expect(find(Array.from({ length: 17 }, (_, n) => `w${n}`).join(' '))).rejects.toThrow('limit of 16 words');
  });

  it('puts a name before a prompt before an answer, and the newer first among equals', async () => {
    const { run, find } = await searchRig(kind);
    const named = await run({ name: 'Cache', prompt: 'One', workspace: { repo: REPO } });
    const older = await run({ prompt: 'Mend the cache' });
    const newer = await run({ prompt: 'Warm the cache' });
    const answered = await run({ prompt: 'Two' }, 'It was the cache');
    expect(await find('cache')).toEqual([named, newer, older, answered]);
    expect(await find('cache', 'https://me:secret@example.com/team/shop/')).toEqual([named]);
  });

  it('ranks only the newest of very many matches, and those that are named for the words', async () => {
    const rig = await searchRig(kind);
    const named = await rig.run({ name: 'Invoices', prompt: 'One' });
    const ids = await rig.queue(1_400, { prompt: 'Print the invoice' });
    expect((await rig.search.find('invoice')).indexing).toBe(true);
    const { ranked, capped, indexing } = await rig.search.find('invoice');
    expect([ranked.length, capped, indexing]).toEqual([SEARCH_LIMITS.ranked + 1, true, false]);
    expect((await rig.find('invoice')).slice(0, 2)).toEqual([named, ids.at(-1)]);
  });

  it('reaches across eras', async () => {
    const rig = await searchRig(kind);
    const ids: string[] = [];
    for (const gap of [0, ERA_SEQS.short * 3, ERA_SEQS.long * 2, ERA_SEQS.short]) {
      await rig.database.write((sql) => {
        const meta = JSON.parse(sql.meta);
        return sql.run('UPDATE meta SET state = ?', JSON.stringify({ ...meta, lastTaskSeq: meta.lastTaskSeq + gap }));
      });
      ids.unshift(await rig.run({ prompt: 'Walrus' }));
    }
    expect(await rig.find('walrus')).toEqual(ids);
  });

  it('keeps the start and the end of a long answer, and takes large tasks a few at a step', async () => {
    const rig = await searchRig(kind);
    const filler = Array.from({ length: 20_000 }, (_, n) => `\ufdfa${n}`).join(' ');
    for (let n = 0; n < 10; n++) await rig.run({ prompt: filler }, 'Done');
    const id = await rig.run({ prompt: 'Log' }, `alpha ${'x '.repeat(50_000)} middle ${'y '.repeat(50_000)} omega`);
    await rig.indexer.step();
    expect(await rig.count('search_entries')).toBeLessThan(10);
    expect([await rig.find('omega alpha'), await rig.find('middle')]).toEqual([[id], []]);
    const { parts } = (await rig.hits('omega')).get(id).snippet;
    expect(parts.map(({ text }) => text).join('')).toMatch(/^…(y ){90,99}omega$/);
  });

  it('follows a task from the queue through a retry, until retention removes it', async () => {
    const { submit, agent, store, find, count } = await searchRig(kind);
    const id = await submit({ runner: 'agent', prompt: 'Mend the pump', max_retries: 0 });
    expect(await find('pump')).toEqual([id]);
    await agent.fail('exit_code', {}, { result: { output: 'valve stuck', exit_code: 1 } });
    expect(await find('valve')).toEqual([id]);
    await store.tasks.retry(id);
    await agent.finish(await agent.start(), { result: { output: 'gasket replaced' } });
    expect([await find('valve'), await find('gasket pump')]).toEqual([[], [id]]);
    await store.tasks.forget([1], PAST_THE_END);
    expect([await find('pump'), await count('search_entries')]).toEqual([[], 0]);
  });

  it('indexes an old store newest first, with two hubs at once, and new work ahead of it', async () => {
    const rig = await searchRig(kind);
    const old = await rig.queue(1_000, { prompt: 'Archive' });
    const asUpgraded = 'UPDATE search_progress SET after_event = (SELECT max(id) FROM events), before_seq = 1001';
    await rig.database.write((sql) => sql.run(asUpgraded));
    const fresh = await rig.run({ prompt: 'Archive' });
    expect((await rig.find('archive')).slice(0, 2)).toEqual([fresh, old.at(-1)]);
    expect((await rig.search.find('archive')).indexing).toBe(true);
    const indexers = [rig.indexer, createFullText(rig.database, systemClock).indexer];
    while ((await rig.indexer.backlog()).isBehind) await Promise.all(indexers.map((each) => each.step()));
    expect([await rig.count('search_entries'), (await rig.search.find('archive')).indexing]).toEqual([1_001, false]);
  });

  it('leaves no entry for a task that is removed during a step', async () => {
    const rig = await searchRig(kind);
    await rig.run({ prompt: 'Brief' });
    const { write } = rig.database;
    vi.spyOn(rig.database, 'write').mockImplementationOnce(async (work) => {
      await rig.store.tasks.forget([1], PAST_THE_END);
      return write(work);
    });
    await rig.indexer.step();
    expect([await rig.count('tasks'), await rig.count('search_entries')]).toEqual([0, 0]);
  });

  it('answers from what is indexed while the store takes no writes', async () => {
    const rig = await searchRig(kind);
    await rig.run({ prompt: 'Otter' });
    await rig.indexer.step();
    await rig.run({ prompt: 'Otter' });
    vi.spyOn(rig.database, 'write').mockRejectedValueOnce(new StoreUnavailable('full'));
    expect(await rig.search.find('otter')).toMatchObject({ ranked: [{ seq: 1 }], indexing: true });
  });
});

describeStores('recall', (kind) => {
  async function recallRig() {
    const rig = await searchRig(kind);
    async function accepted(prompt: string, output = 'Done', task = {}, result = {}) {
      const id = await rig.run({ prompt, workspace: { repo: REPO }, ...task }, output, result);
      await rig.judge(id, 'accepted');
      return id;
    }
    async function recalled(prompt: string, task = {}) {
      await rig.submit({ runner: 'agent', prompt, recall: 3, workspace: { repo: REPO }, ...task });
      const attempt = await rig.agent.start();
      const context = await rig.contextOf(attempt);
      await rig.agent.finish(attempt);
      return context.recalled;
    }
    const ids = async (prompt: string, task = {}) => (await recalled(prompt, task)).map(({ task_id }) => task_id);
    return { ...rig, accepted, recalled, ids };
  }

  it("gives the repository's accepted results that share the rarest words, and no others", async () => {
    const rig = await recallRig();
    const workspace = { repo: REPO };
    const best = await rig.accepted('Fix rounding of refunds', 'Done', { workspace: { repo: REPO.slice(0, -4) } });
    const second = await rig.accepted('Fix the refund page');
    for (const part of ['header', 'footer', 'menu', 'logo']) await rig.accepted(`Fix the ${part}`);
    await rig.accepted('Fix rounding of refunds', 'Done', { workspace: { repo: 'https://example.com/other.git' } });
    await rig.run({ prompt: 'Fix rounding of refunds', workspace });
    await rig.judge(await rig.run({ prompt: 'Fix rounding of refunds', workspace }), 'rejected');
    const dismissed = await rig.submit({
      runner: 'agent',
      prompt: 'Fix rounding of refunds',
      workspace,
      max_retries: 0,
    });
    await rig.agent.fail('exit_code');
    await rig.judge(dismissed, 'accepted');
    expect(await rig.ids('Please fix how a refund is rounded in euros')).toEqual([best, second]);
    expect(await rig.ids('Fix refund rounding', { recall: 1 })).toEqual([best]);
    expect([await rig.ids('Translate the manual'), await rig.ids('it is')]).toEqual([[], []]);
    expect(await rig.ids('More on refund rounding', { follow_up_of: best })).toEqual([second]);
  });

  it.each([false, true])('gives a thread once, with its last answer (first step rejected: %s)', async (isRejected) => {
    const rig = await recallRig();
    const first = await rig.run(
      { prompt: 'Make the badger cache expire', workspace: { repo: REPO } },
      '5 ms',
      changed('a.ts'),
    );
    const last = await rig.run({ prompt: 'Wrong, use minutes', follow_up_of: first }, '5 minutes', changed('b.ts'));
    if (isRejected) await rig.judge(first, 'rejected');
    await rig.judge(last, 'accepted');
    expect(await rig.recalled('badger cache')).toMatchObject([
      {
        task_id: last,
        prompt: 'Make the badger cache expire\nThen: Wrong, use minutes',
        answer: '5 minutes',
        paths: ['a.ts', 'b.ts'],
      },
    ]);
  });

  it.each([{ catch_up: true }, { command: 'make format' }])(
    "gives the agent's answer, and not that of the follow-up %j",
    async (chore) => {
      const rig = await recallRig();
      const first = await rig.run({ prompt: 'Make the badger cache expire', workspace: { repo: REPO } }, '5 minutes');
      const last = await rig.submit({ follow_up_of: first, ...chore });
      await rig.agent.finish(await rig.agent.start(), { result: { output: 'Nothing to do', ...changed('b.ts') } });
      await rig.judge(last, 'accepted');
      expect(await rig.recalled('badger cache')).toMatchObject([
        { task_id: last, prompt: 'Make the badger cache expire', answer: '5 minutes', paths: ['b.ts'] },
      ]);
      expect(await rig.recalled('Resolve the conflict, and format')).toEqual([]);
    },
  );

  it("gives the last answer of a thread of commands, and none where the agent's step was rejected", async () => {
    const rig = await recallRig();
    async function acceptCommand(follow_up_of, command, output) {
      const id = await rig.run({ runner: undefined, workspace: { repo: REPO }, follow_up_of, command }, output);
      await rig.judge(id, 'accepted');
      return id;
    }
    await acceptCommand(await acceptCommand(undefined, 'count moles', '1'), 'count moles again', '2');
    expect(await rig.recalled('moles')).toMatchObject([{ answer: '2' }]);
    const first = await rig.run({ prompt: 'Mend the kiwi', workspace: { repo: REPO } }, 'Wrong');
    await acceptCommand(first, 'touch fixed', 'Touched');
    await rig.judge(first, 'rejected');
    expect(await rig.recalled('kiwi')).toMatchObject([{ prompt: 'Mend the kiwi', answer: '' }]);
  });

  it('gives results to a swept attempt that may be revived', async () => {
    const rig = await recallRig();
    const earlier = await rig.accepted('Tune the cache');
    const id = await rig.submit({ runner: 'agent', prompt: 'Empty the cache', recall: 3, workspace: { repo: REPO } });
    const attempt = await rig.agent.start();
    await rig.disconnect(rig.agent);
    await rig.pass('10m');
    expect((await rig.task(id)).status).toBe('queued');
    expect((await rig.contextOf(attempt)).recalled).toMatchObject([{ task_id: earlier }]);
  });

  it('drops a result that is rejected later, but not from an attempt that has been given it', async () => {
    const rig = await recallRig();
    const earlier = await rig.accepted('Tune the cache');
    const id = await rig.submit({ runner: 'agent', prompt: 'Empty the cache', recall: 3, workspace: { repo: REPO } });
    const attempt = await rig.agent.start();
    const { recalled } = await rig.contextOf(attempt);
    expect(recalled).toMatchObject([{ task_id: earlier, prompt: 'Tune the cache', answer: 'Done', truncated: false }]);
    await rig.judge(earlier, 'rejected');
    expect((await rig.contextOf(attempt)).recalled).toEqual(recalled);
    await rig.agent.finish(attempt);
    expect(await rig.recalls.ofTask(id)).toEqual([{ generation: 1, results: recalled }]);
    // Even if the index has yet to hear of the verdict.
    vi.spyOn(rig.indexer, 'catchUp').mockResolvedValue(false);
    expect(await rig.ids('Empty the cache')).toEqual([]);
    await rig.store.tasks.forget([2, 3], PAST_THE_END);
    expect(await rig.count('recalls')).toBe(0);
  });

  it('is bounded in size', async () => {
    const rig = await recallRig();
    const paths = Array.from({ length: 500 }, (_, n) => `src/file-${n}.ts`);
    const long = 'Kelp 😀\0 '.repeat(9_000);
    for (let n = 0; n < 11; n++) await rig.accepted(long, long, { name: 'n'.repeat(256) }, changed(...paths));
    const given = await rig.recalled('kelp', { recall: 10 });
    const text = given.flatMap((each) => [each.name, each.prompt, each.answer, ...each.paths]).join('');
    expect(given.map(({ truncated }) => truncated)).toEqual(Array(10).fill(true));
    expect([text.length <= 12_000, text.isWellFormed(), text.includes('\0')]).toEqual([true, true, false]);
    expect(given[0].paths).toEqual(paths.slice(0, given[0].paths.length));
  });

  it('needs a workspace, and a sidecar that knows of it', async () => {
    const rig = await openRig(kind);
    await expect(rig.submit({ prompt: 'Go', recall: 3 })).rejects.toThrow('needs a workspace');
    const old = await rig.connect('old', { runners: [{ name: 'agent' }] });
    const id = await rig.submit({ runner: 'agent', prompt: 'Go', recall: 3, workspace: { repo: REPO } });
    expect(old.assignments()).toEqual([]);
    expect((await rig.task(id)).waiting.message).toContain('recall');
  });
});
