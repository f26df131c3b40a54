import { expect, it } from 'vitest';
import { upload } from '../e2e/api-requests.js';
import { describeRelease, describeStores, startHub, startPeer, startReleasedHub } from '../support/index.js';

const warned = (...codes: string[]) => ({ result: { warnings: codes.map((code) => ({ code, message: `${code}!` })) } });
const failed = (code: string) => ({ outcome: 'failed', failure: { code, message: `${code}!` } });
const quotesAWarning = JSON.stringify(warned('push_failed').result);

/** What each task's sidecar reports, and the attention that follows from it. */
const ENDINGS = [
  [{ usage: { cost_usd: 2 } }, []],
  [{ result: { ...warned('empty_folder').result, output: `${quotesAWarning}\0\ud800` } }, []],
  [warned('empty_folder', 'permission_denied', 'push_failed'), ['permission_denied', 'push_failed']],
  [{ outcome: 'partial_pass', ...warned('checks_failed', 'checkout_kept') }, ['partial_pass', 'checkout_kept']],
  [failed('invalid_output'), ['failed']],
  [{ ...failed('exit_code'), usage: { cost_usd: 1 } }, ['dead_letter']],
] as const;

describeRelease('a store of format 1', () => {
  describeStores('that is upgraded', (store) => {
    it('says which of its tasks need a person, and takes verdicts on them', { tags: ['slow'] }, async () => {
      const settings = await store.settings();
      const released = await startReleasedHub(settings);
      const peer = await startPeer(released);
      const tasks = ENDINGS.map((_, at) => ({ name: `t${at}`, command: 'work', max_retries: 0 }));
      const dependent = { command: 'next', depends_on: ['t5'] };
      const batch = await released.client.submitBatch({ tasks: [...tasks, dependent] });
      for (const [report] of ENDINGS) await peer.finish(await peer.accept(), report);
      const alone = await released.client.submit({ command: 'work' });
      await peer.finish(await peer.accept(), failed('invalid_output'));
      const cancelled = await released.client.submit({ command: 'work', retry_backoff: '1h' });
      await peer.finish(await peer.accept(), { ...failed('exit_code'), ...warned('push_failed') });
      await released.client.cancel(cancelled.id);
      const late = await released.client.submitBatch({ timeout: '1ms', tasks: [{ command: 'work', delay: '1h' }] });
      await released.client.waitBatch(late.id);
      await released.stop();

      const { client } = await startHub({ ...settings, data_dir: released.dataDir });
      const reasons = (await client.tasks().all()).reverse().map(({ attention }) => attention);
      const ofBatch = [...ENDINGS.map(([, expected]) => expected), ['dependency_failed']];
      expect(reasons).toEqual([...ofBatch, ['failed'], [], ['batch_timeout']]);
      expect((await client.batches().all()).map(({ attention }) => attention)).toEqual([1, 5]);
      expect(await client.tasks({ attention: true }).all()).toHaveLength(7);

      for (const id of [batch.task_ids[0], batch.task_ids[5], alone.id])
        await client.review(id, { verdict: 'rejected' });
      const { attention, recent } = await client.dashboard();
      const sum = (field: string) => recent.points.reduce((total, point) => total + point[field], 0);
      expect([attention.tasks, sum('useful_usd'), sum('wasted_usd')]).toEqual([5, 0, 3]);
      expect((await client.batch(batch.id)).attention).toBe(4);
    });

    it('lists its work for review, and knows its threads', { tags: ['slow'] }, async () => {
      const settings = await store.settings();
      const released = await startReleasedHub(settings);
      const peer = await startPeer(released);
      async function run(fields, patch?: string, result = {}) {
        const { id } = await released.client.submit({ command: 'work', ...fields });
        const attempt = await peer.accept();
        if (patch !== undefined) await upload(released, attempt, 'changes.patch', patch);
        await peer.finish(attempt, { outcome: 'completed', result });
        await released.client.wait(id);
        return id;
      }
      const plain = await run({});
      await run({}, '');
      const answered = await run({}, undefined, { session_id: 's' });
      const first = await run({ depends_on: [plain] }, 'one');
      const second = await run({ follow_up_of: first, depends_on: [plain] }, 'two');
      await released.stop();

      const { client } = await startHub({ ...settings, data_dir: released.dataDir });
      const idsOf = async (listing) => (await listing.all()).map(({ id }) => id);
      expect(await idsOf(client.toReview())).toEqual([second, answered]);
      expect([await idsOf(client.thread(first)), await idsOf(client.thread(plain))]).toEqual([
        [first, second],
        [plain],
      ]);
      await client.review(second, { verdict: 'accepted' });
      expect(await idsOf(client.toReview())).toEqual([answered]);
    });
  });
});
