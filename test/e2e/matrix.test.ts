/** @module-tag slow */
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the placeholders of a task
import { readdirSync } from 'node:fs';
import { expect, it } from 'vitest';
import { startHub, startSidecar, tempDir, tempFile } from '../support/index.js';
import { BEST_FIRST, endedMatrix } from '../support/matrix-scene.js';
import { describeStores } from '../support/stores.js';

describeStores('a matrix', (store) => {
  it('runs each value as text, then what depends on all cells, and is submitted once', async () => {
    const hub = await startHub(await store.settings());
    await startSidecar(hub);
    const cwd = tempDir();
    const word = ['$(touch ran)', `it's "so"`, 'a\nb'];
    const batch = {
      idempotency_key: 'once',
      tasks: [
        { name: 'report', command: 'true', depends_on: ['say'] },
        { name: 'say', cwd, command: 'printf "<%s>" "${{ matrix.word }}"', matrix: { word } },
      ],
    };
    const receipt = await hub.client.submitBatch(batch);
    const [report, ...cells] = await Promise.all(receipt.task_ids.map((id) => hub.client.wait(id)));
    expect(cells.map(({ result }) => result?.output)).toEqual(word.map((each) => `<${each}>`));
    expect(report).toMatchObject({ status: 'completed', spec: { depends_on: receipt.task_ids.slice(1) } });
    expect(readdirSync(cwd)).toEqual([]);
    expect(await hub.client.submitBatch(batch)).toEqual(receipt);
    expect((await hub.client.batch(receipt.id)).total).toBe(4);
  });
});

it('refuses by the place of the task as it was written, and stores nothing', async () => {
  const hub = await startHub();
  const task = { prompt: 'x', matrix: { runner: ['a', 'b'] } };
  const orphan = { prompt: 'x', depends_on: ['01900000-0000-7000-8000-000000000000'] };
  await expect(hub.client.submitBatch({ tasks: [task, orphan] })).rejects.toThrow('tasks[1].depends_on: there is no');
  await expect(hub.client.submit(task)).rejects.toThrow('put the task in a batch');
  const matrix = { runner: [...Array(101).keys()], model: [...Array(100).keys()] };
  await expect(hub.client.submitBatch({ tasks: [{ prompt: 'x', matrix }] })).rejects.toThrow('10100 tasks');
  expect(await hub.client.tasks().all()).toEqual([]);
});

it('shows the cells side by side, best first', async () => {
  const hub = await startHub();
  const id = await endedMatrix(hub);
  const { stdout } = await hub.cli(['show', '--batch', id]);
  const [, table] = stdout.split('dates: 6 cells, best first\n');
  expect(table).toMatch(
    /^ +ID +RUNNER +MODEL +STATUS +CHECKS .*\n.*cheap +completed +passed +- +1 file \+5 -1 +\$1.00/,
  );
  expect(table.match(/(?<=claude +)\w+/g)?.slice(0, 6)).toEqual(BEST_FIRST);
  const { matrices } = JSON.parse((await hub.cli(['show', '--batch', id, '--json'])).stdout);
  expect(matrices[0].cells.map(({ values }) => values.model)).toEqual(BEST_FIRST);
});

it("submits a tracker's export with a template, and drops no prompt file in silence", async () => {
  const hub = await startHub();
  const file = tempFile('jira.csv', '\uFEFFIssue key;Summary;Priority\r\nA-1;Mend the dates;High\r\n');
  const { stdout, stderr } = await hub.cli([
    'submit',
    '-f',
    file,
    '--runner',
    'a',
    '--prompt',
    '${{ Issue key }}: ${{ Summary }}',
  ]);
  expect(stderr).toMatch(/left out.*"Priority"/);
  expect(await hub.client.tasks({ batch_id: stdout.trim() }).all()).toMatchObject([
    { spec: { prompt: 'A-1: Mend the dates' } },
  ]);
  expect(await hub.cli(['submit', '--prompt-file', file, '--prompt-file', file])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--prompt-file is given more than once'),
  });
});
