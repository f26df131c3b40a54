// The earlier results that a task's `recall` asks for. They are chosen when an attempt first asks for its context, and
// stored, so that a repeat gets the same and the report lists what was really given.
import type { Recalled } from '../../../../../shared/src/search.js';
import type { AttemptId } from '../../../core/model.js';
import type { HeldAttempt } from '../../../core/revival.js';
import { LOADED_WEIGHT, type Room } from '../../../memory/room.js';
import type { Database, Sql } from '../../db/sql.js';
import { SizeRecords } from '../../outputs/sizes.js';
import { threadOf } from '../threads.js';
import { acceptedThreads } from './accepted-threads.js';
import { acceptedMark, kindMark, type Strengths } from './entries.js';
import { bestFirst, type IndexReader, type Scored } from './index-reader.js';
import { readTexts, type StepKind, type TaskTexts, withinLength } from './task-texts.js';
import { tellingWordsIn, termsOfWord } from './words.js';

export interface RecallsOfAttempt {
  generation: number;
  results: Recalled[];
}

/** The newest accepted results of a repository that are weighed. */
const CANDIDATES = 2_000;
/** With the steps before them that were not accepted. */
const STEPS_WEIGHED = 2 * CANDIDATES;
const MOST_TERMS = 64;
/** Of the best score. A result with less shares only a stray word with the task. */
const LEAST_SHARE = 0.2;
/** The index may still hold some as accepted that no longer are. */
const SPARE_RESULTS = 10;
/** In characters. */
const GIVEN_LENGTH = { each: 4_000, all: 12_000 };
const SHARES = { prompt: 0.25, paths: 0.15 };
const ATTEMPTS_LISTED = 20;
const WORK_KINDS: StepKind[] = ['agent', 'command'];
const WORK_MARKS = WORK_KINDS.map(kindMark);

/** Its most frequent, and among equals its first. */
function termsOf({ name, prompt }: TaskTexts): string[] {
  const counts = new Map<string, number>();
  for (const term of tellingWordsIn(`${name}\n${prompt}`).flatMap(termsOfWord))
    counts.set(term, (counts.get(term) ?? 0) + 1);
  const sorted = [...counts].sort(([, first], [, second]) => second - first);
  return sorted.slice(0, MOST_TERMS).map(([term]) => term);
}

/** BM25's inverse document frequency. A term that none has counts as one that one has, or it would outweigh the rest. */
function rarity(holders: number, total: number): number {
  return Math.log((total + 1) / (Math.max(1, holders) + 0.5));
}

/** The steps that say what a thread is about. A catch-up does not, and nor does a command beside an agent's work. */
function workAmong<Step>(steps: readonly Step[], is: (step: Step, kind: StepKind) => boolean): Step[] {
  return WORK_KINDS.map((kind) => steps.filter((step) => is(step, kind))).find(({ length }) => length > 0) ?? [];
}

/** `ofSteps` have their kinds' marks too, which the result has not. */
function strongest(ofSteps: readonly Strengths[]): Strengths {
  const all = workAmong(ofSteps, (step, kind) => step.has(kindMark(kind))).flatMap((step) => [...step]);
  const words = all.filter(([term]) => !WORK_MARKS.includes(term));
  return new Map(words.sort(([, first], [, second]) => first - second));
}

/** All that was asked and changed, and the last accepted answer alone. */
function asOneResult(last: TaskTexts, steps: readonly TaskTexts[]): TaskTexts {
  const work = workAmong(steps, (step, kind) => step.kind === kind);
  const answer = work.findLast(({ isAccepted }) => isAccepted)?.answer ?? '';
  const prompt = [...new Set(work.map((step) => step.prompt))].join('\nThen: ');
  const paths = [...new Set(steps.flatMap((step) => step.paths.split('\n')))].filter(Boolean).join('\n');
  return { ...last, prompt, answer, paths };
}

function abridged({ id, name, prompt, answer, paths }: TaskTexts, score: number, length: number): Recalled {
  const cut = (text: string, most: number): string => withinLength(text, Math.floor(most)).toWellFormed();
  const asked = cut(prompt, length * SHARES.prompt);
  // Whole paths only.
  const lines = `${paths}\n`.slice(0, length * SHARES.paths);
  const listed = lines.slice(0, Math.max(0, lines.lastIndexOf('\n')));
  const answered = cut(answer, length - name.length - asked.length - listed.length);
  return {
    task_id: id,
    name: name || null,
    score,
    prompt: asked,
    answer: answered,
    paths: listed.split('\n').filter(Boolean),
    truncated: asked !== prompt || answered !== answer || listed !== paths,
  };
}

async function storedFor(sql: Pick<Sql, 'all'>, { taskSeq, generation }: AttemptId): Promise<Recalled[] | undefined> {
  const query = 'SELECT results FROM recalls WHERE task_seq = ? AND generation = ?';
  const [row] = await sql.all<{ results: string }>(query, taskSeq, generation);
  return row && JSON.parse(row.results);
}

export class Recalls {
  constructor(
    private readonly database: Database,
    private readonly index: IndexReader,
  ) {}

  async forAttempt(attempt: HeldAttempt, count: number, room: Room): Promise<Recalled[]> {
    const stored = await storedFor(this.database.read, attempt);
    if (stored || !attempt.mayGoOn) return stored ?? [];
    const chosen = await this.choose(attempt.taskSeq, count, room);
    return this.database.write(async (sql) => {
      const insert = 'INSERT INTO recalls (task_seq, generation, results) VALUES (?, ?, ?) ON CONFLICT DO NOTHING';
      await sql.run(insert, attempt.taskSeq, attempt.generation, JSON.stringify(chosen));
      return (await storedFor(sql, attempt)) as Recalled[];
    });
  }

  /** Of the task's latest attempts, oldest first. */
  async ofTask(id: string): Promise<RecallsOfAttempt[]> {
    const rows = await this.database.read.all<{ generation: number; results: string }>(
      `SELECT generation, results FROM recalls WHERE task_seq = (SELECT task_seq FROM task_ids WHERE task_id = ?)
       ORDER BY generation DESC LIMIT ?`,
      id,
      ATTEMPTS_LISTED,
    );
    return rows.reverse().map(({ generation, results }) => ({ generation, results: JSON.parse(results) }));
  }

  private async choose(seq: number, count: number, room: Room): Promise<Recalled[]> {
    const { read } = this.database;
    const [own] = await readTexts(read, [seq]);
    if (own?.repo === undefined) return [];
    await this.index.refresh();
    const thread = new Set(await threadOf(read, seq));
    const candidates = (await this.index.newest(acceptedMark(own.repo), CANDIDATES)).filter(
      (each) => !thread.has(each),
    );
    const threads = await acceptedThreads(read, candidates);
    const best = (await this.rank(threads, termsOf(own))).slice(0, count + SPARE_RESULTS);
    const sizes = await new SizeRecords(read).ofTasks(best.flatMap((each) => threads.get(each.seq) ?? []));
    await room.resize(room.bytes + Math.max(0, ...sizes.map(([, bytes]) => bytes)) * LOADED_WEIGHT);
    const found: [TaskTexts, number][] = [];
    for (const { seq: last, score } of best) {
      const steps: TaskTexts[] = [];
      for (const step of threads.get(last) ?? []) steps.push(...(await readTexts(read, [step])));
      const texts = steps.at(-1);
      if (texts?.seq === last && texts.isAccepted && found.push([asOneResult(texts, steps), score]) === count) break;
    }
    const length = Math.min(GIVEN_LENGTH.each, GIVEN_LENGTH.all / found.length);
    return found.map(([texts, score]) => abridged(texts, score, length));
  }

  /** Any one word will do, and it counts for more the fewer of the candidates have it. */
  private async rank(threads: ReadonlyMap<number, number[]>, terms: readonly string[]): Promise<Scored[]> {
    if (terms.length === 0) return [];
    const newest = [...new Set([...threads.values()].flat())].slice(0, STEPS_WEIGHED);
    const ofSteps = await this.index.strengths(newest, [...terms, ...WORK_MARKS]);
    const strengths = new Map(
      [...threads].map(([last, steps]) => [last, strongest(steps.flatMap((step) => ofSteps.get(step) ?? []))]),
    );
    const all = [...strengths.values()];
    const rarities = new Map(
      terms.map((term) => [term, rarity(all.filter((each) => each.has(term)).length, all.length)]),
    );
    const whole = [...rarities.values()].reduce((sum, each) => sum + each, 0);
    const scoreOf = (ofTask: Strengths): number =>
      [...ofTask].reduce((sum, [term, strength]) => sum + strength * (rarities.get(term) ?? 0), 0) / whole;
    const scored = bestFirst([...strengths].map(([seq, ofTask]) => ({ seq, score: scoreOf(ofTask) })));
    return scored.filter(({ score }) => score > 0 && score >= (scored[0] as Scored).score * LEAST_SHARE);
  }
}
