/** @module-tag slow */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { onCleanup, startHub, startSidecar } from '../support/index.js';
import { createRepository } from './fixtures/repository.js';
import { onTerminal, terminal } from './fixtures/terminal.js';
import { asAgent, script } from './fixtures/work.js';

async function withPatches(scripts: string[]) {
  const hub = await startHub();
  await startSidecar(hub, { runners: { script } });
  const repo = createRepository({ a: 'old\n' });
  const tasks = scripts.map((each, index) => ({ ...asAgent(each), prompt: `Ask ${index}` }));
  const defaults = { workspace: { repo: repo.path }, verify: ['test -e a'] };
  const { id, task_ids } = await hub.client.submitBatch({ name: 'friday', defaults, tasks });
  await hub.client.waitBatch(id);
  const verdicts = () => Promise.all(task_ids.map(async (each) => (await hub.client.task(each)).review?.verdict));
  return { hub, ids: task_ids, verdicts };
}

describe.skipIf(!terminal)('muster review on a terminal', () => {
  it('goes through ten patches by keyboard, and then through the thread that one became', async () => {
    const scripts = Array.from(
      { length: 10 },
      (_, n) => `grep -q Rename && echo later > second; echo patch ${n} > a; echo Answer ${n}`,
    );
    const { hub, ids, verdicts } = await withPatches([...scripts, 'echo Nothing to do']);
    await hub.run({ ...asAgent('echo elsewhere > a'), workspace: { repo: createRepository({ a: '' }).path } });
    const review = onTerminal(hub, ['review', '--batch', 'friday']);

    await review.shows(/^1 of 11 .*no_changes: The agent changed no file.*\na accept/s);
    review.type('r');
    await review.shows(/Reject\. Why/);
    review.type('idlx\x7fe\r');
    for (let n = 9; n >= 0; n--) {
      await review.shows(
        new RegExp(
          `^${11 - n} of 11 .*Cost.*Ask ${n}.*Answer ${n}.*passed +test -e a.*-old.*\\+patch ${n}.*\\na accept`,
          's',
        ),
      );
      if (n !== 4) review.type(' a');
      else {
        review.type('c');
        await review.shows(/What should change/);
        review.type('\x1b[200~Rename it\rand say why\x1b[201~\r');
      }
    }
    expect(await review.exited).toEqual([0, null]);
    expect(review.screen()).toMatch(/rejected +Ask 10.*followed up by \w{8} +Ask 4.*muster apply/s);
    expect(await verdicts()).toEqual([
      ...Array(4).fill('accepted'),
      undefined,
      ...Array(5).fill('accepted'),
      'rejected',
    ]);
    expect((await hub.client.task(ids[10])).review.note).toBe('idle');

    const followUp = JSON.parse((await hub.cli(['wait', 'last', '--json'])).stdout);
    expect(followUp.spec).toMatchObject({ follow_up_of: ids[4], prompt: 'Rename it\nand say why' });
    expect((await hub.cli(['show', '--batch', 'friday'])).stdout).toMatch(
      /Ask 4.*\n.*↳ Rename it.*\n.*Ask 5[\s\S]*11 completed[\s\S]*Follow-ups +1/,
    );
    expect((await hub.cli(['show', ids[4]])).stdout).toMatch(/Thread\n.*\n.*Ask 4.*\n.*↳ Rename it.*\n +2 steps/);
    const thread = onTerminal(hub, ['review', '--batch', 'friday']);
    await thread.shows(
      /^1 of 1 .*step 1 of 2.*Ask 4.*step 2 of 2.*Rename it.*Whole diff.*\+patch 4.*\na accept.*s last step/s,
    );
    thread.type('s');
    await thread.shows(/Diff of the last step.*\+later/s);
    expect(thread.screen()).not.toContain('+patch 4');
    thread.type('a');
    await thread.exited;
    expect((await verdicts())[4]).toBe('accepted');
    expect((await hub.cli(['review', '--batch', 'friday'])).stderr).toContain('nothing awaits review');
  });

  it('gives no verdict that was not meant, and lets no patch command the terminal', async () => {
    const hostile = String.raw`printf 'x\033[2Jhidden\r\n' > a; seq 200 > long; printf '\033]0;title\007'`;
    const { hub, verdicts } = await withPatches([hostile, hostile, hostile]);
    const review = onTerminal(hub, ['review']);
    await review.shows(/^1 of 3 .*\+x\\u001b\[2Jhidden.*more below.*\na accept/s);
    review.type('\x1b[200~a\x1b[201~G');
    await review.shows(/\+200.*\na accept/s);
    const held = setInterval(() => review.type('a'), 30);
    await review.shows(/^2 of 3 .*too soon.*\(a accept/s).finally(() => clearInterval(held));
    review.type('k');
    await review.shows(/^1 of 3 .*\(accepted\).*q quit/s);
    review.type('\x03');

    expect(await review.exited).toEqual([130, null]);
    expect(await verdicts()).toEqual([undefined, undefined, 'accepted']);
    expect(review.output()).toContain('\x1b[?1049l');
    for (const command of ['\x1b[2J', '\x1b]0;']) expect(review.output()).not.toContain(command);
    expect(JSON.parse((await hub.cli(['review', '--json'])).stdout)).toHaveLength(2);

    const { token } = await hub.client.createToken({ name: 'reader', role: 'read' });
    const reader = onTerminal(hub, ['review'], { token });
    await reader.shows(/^1 of 2 .*\nj next/s);
  });

  it("keeps a stray word, a draft and another reviewer's verdict from doing harm", async () => {
    const withImage = 'head -c 2200000 /dev/urandom > 0.png; echo code > a; echo Done';
    const { hub, ids, verdicts } = await withPatches([withImage]);
    const review = onTerminal(hub, ['review']);
    await review.shows(/0\.png.*GIT binary patch\s+diff --git a\/a .*\+code.*\na accept/s);
    review.type('data');
    await review.shows(/too soon.*\na accept/s);
    await hub.client.review(ids[0], { verdict: 'rejected', note: 'leaks a key' });
    review.type('a');
    await review.shows(/Review +rejected by admin: leaks a key.*Nothing was done.*\na accept/s);
    review.type('c');
    await review.shows(/What should change/);
    review.type('one\x1b\rtwo\x1b');
    await review.shows(/\na accept/);
    review.type('q');

    await review.exited;
    expect(review.screen()).toMatch(/not sent \(\w{8}, prompt\): one two/);
    expect([await verdicts(), (await hub.client.tasks().all()).length]).toEqual([['rejected'], 1]);
  });

  it('pays for one follow-up when the answer to it is lost and the text is sent again, changed', async () => {
    const { hub } = await withPatches(['echo new > a; echo Done']);
    let hasLost = false;
    const lossy = createServer(async (request, response) => {
      const body = request.method === 'POST' ? await buffer(request) : undefined;
      const answer = await hub.fetch(request.url, { method: request.method, body });
      const isLost = body && !hasLost;
      hasLost ||= isLost;
      if (isLost) response.writeHead(500).end();
      else response.writeHead(answer.status).end(Buffer.from(await answer.arrayBuffer()));
    });
    await once(lossy.listen(0, '127.0.0.1'), 'listening');
    onCleanup(() => void lossy.close());
    const review = onTerminal({ url: `http://127.0.0.1:${lossy.address().port}`, token: hub.token }, ['review']);
    for (const [text, answer] of [
      ['Round down', /500/],
      [' please', /earlier text did arrive/],
    ] as const) {
      await review.shows(/\na accept/);
      review.type('c');
      await review.shows(/What should change/);
      review.type(`${text}\r`);
      await review.shows(answer);
    }
    expect((await hub.client.tasks().all()).map(({ spec }) => spec.prompt)).toEqual(['Round down', 'Ask 0']);
  });
});
