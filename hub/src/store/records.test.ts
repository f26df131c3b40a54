import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { systemClock } from '../../../shared/src/clock.js';
import { PAST_THE_END } from './db/page.js';
import type { Database } from './db/sql.js';
import { openSqlite } from './db/sqlite/database.js';
import { ArtifactRecords } from './outputs/artifacts.js';
import { ExpiryRecords } from './queue/expiry.js';
import { TaskSearch } from './queue/task-search.js';

const TASKS = 20_000;
const numbers = (count: number) => `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})`;
let database: Database;
const run = (statement: string) => database.write((sql) => sql.run(statement));

beforeEach(async () => {
  database = openSqlite(':memory:', systemClock);
  await run(`${numbers(TASKS)} INSERT INTO tasks (seq, id, status, priority, agent, failure_code, created_at, terms, state)
    SELECT i, i, IIF(i = 7, 'failed', 'completed'), 0, IIF(i = 7, 'rare', 'usual'), IIF(i = 7, 'odd', NULL), 0, '', '' FROM n`);
});
afterEach(() => database.close());

describe('a search for one old task among many', () => {
  beforeEach(async () => {
    await run(`INSERT INTO labels SELECT '["team","all"]', seq FROM tasks UNION SELECT '["team","rare"]', 7`);
  });

  it.each([
    { status: ['failed', 'cancelled'] },
    { failure_code: 'odd' },
    { label: ['team:rare'] },
    { label: ['team:all', 'team:rare'] },
    { label: ['team:all'], status: ['failed'] },
  ])('by %j takes one window, and scans no table', async (filter) => {
    const reads = vi.spyOn(database.read, 'all');
    expect(await new TaskSearch(database, systemClock).find(filter, PAST_THE_END, 51)).toEqual([7]);
    const calls = [...reads.mock.calls];
    expect(calls.filter(([query]) => query.includes('seq = ANY'))).toHaveLength(1);
    for (const [query, ...params] of calls) {
      const plan = (await database.read.all(`EXPLAIN QUERY PLAN ${query}`, ...params))
        .map(({ detail }) => detail)
        .join();
      expect(plan).not.toMatch(/SCAN (tasks|labels)|TEMP B-TREE/);
      if (query.includes('status = ?')) expect(plan).toContain('tasks_by_status');
    }
  });

  it('with no index lets other work in, and gives up with its caller', async () => {
    await run(`INSERT INTO specs VALUES (7, 'rare', '{}')`);
    const search = new TaskSearch(database, systemClock);
    const other = vi.fn();
    setImmediate(other);
    expect(await search.find({ q: 'rare' }, PAST_THE_END, 51)).toEqual([7]);
    expect(other).toHaveBeenCalled();
    expect(await search.find({ q: 'rare' }, PAST_THE_END, 51, () => true)).toEqual([]);
  });
});

describe('an upload', () => {
  const key = { taskSeq: 1, generation: 1, name: 'file' };
  const save = (content: Readable, name = key.name) => new ArtifactRecords(database).save({ ...key, name }, 0, content);
  const bytesOf = (words: string) => Readable.from([Buffer.from(words)]);
  const chunks = async () => (await database.read.all('SELECT part FROM artifact_chunks')).length;

  async function stored() {
    const artifacts = new ArtifactRecords(database);
    return text(artifacts.read(await artifacts.find(1, 1, key.name)));
  }

  async function saveHalf() {
    const before = await chunks();
    const content = new PassThrough();
    const outcome = save(content).catch((error) => error);
    content.write(Buffer.alloc(1024 * 1024));
    await vi.waitUntil(async () => (await chunks()) > before);
    return { content, outcome };
  }

  it('that breaks off leaves the earlier file, and nothing else', async () => {
    await save(bytesOf('whole'));
    const { content, outcome } = await saveHalf();
    expect(await stored()).toBe('whole');
    content.destroy(new Error('cut'));
    expect(await outcome).toMatchObject({ message: 'cut' });
    expect([await stored(), await chunks()]).toEqual(['whole', 1]);
  });

  it('that is overtaken cannot replace the newer one', async () => {
    const { content, outcome } = await saveHalf();
    await save(bytesOf('newer'));
    content.end('older');
    expect(await outcome).toMatchObject({ code: 'conflict' });
    expect([await stored(), await chunks()]).toEqual(['newer', 1]);
  });

  it('that was abandoned is removed in time', async () => {
    await save(bytesOf('whole'));
    await saveHalf();
    const expiry = new ExpiryRecords(database);
    await expiry.trimJournal('artifacts', 0, Date.now() - 60_000);
    expect(await chunks()).toBe(2);
    await expiry.trimJournal('artifacts', 0, Date.now() + 1);
    expect([await stored(), await chunks()]).toEqual(['whole', 1]);
  });

  it('is refused past 1,000 files, unless it replaces one', async () => {
    await run(`${numbers(999)} INSERT INTO artifacts SELECT NULL, 1, 1, i, 0, 'hash', 0, 0 FROM n`);
    await save(bytesOf('last'));
    await expect(save(bytesOf(''), 'more')).rejects.toThrow('limit of 1000 files');
    await save(bytesOf('again'));
    expect(await stored()).toBe('again');
  });
});
