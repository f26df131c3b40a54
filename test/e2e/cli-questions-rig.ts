import { startHub, startSidecar, until } from '../support/index.js';

/** With a second line, a colour, a new window title and a return to the start of the line. */
const QUESTION = 'Which \x1b[31mroute\x1b[0m?\x1b]0;title\x07\rThe old\nor the new one?';

/** Asks until it has been told something, and then says all that it was told. With `input` it first waits to be steered. */
const ASKER = `
  const fs = require('node:fs');
  const { input, messages = [] } = JSON.parse(fs.readFileSync(process.env.MUSTER_TASK_FILE));
  const told = messages.filter(({ by }) => by).map(({ text }) => text);
  if (told.length > 0) console.log('told: ' + told.join());
  else if (input) setInterval(() => console.log('working'), 100);
  else fs.writeFileSync(process.env.MUSTER_RESULT_FILE, ${JSON.stringify(JSON.stringify({ question: QUESTION }))});`;

export const ASKING = { runner: 'asker', prompt: 'Add a route', wait_for_answer: '3d' };

export async function startWithAsker() {
  const hub = await startHub();
  await startSidecar(hub, { runners: { asker: { command: [process.execPath, '-e', ASKER], steer_wait: '10ms' } } });
  const untilAsked = (id: string) => until(async () => (await hub.client.task(id)).question);
  return {
    hub,
    untilAsked,
    async ask(fields = {}) {
      const { id } = await hub.client.submit({ ...ASKING, ...fields });
      await untilAsked(id);
      return id;
    },
  };
}

export const commandFor = (id: string) => `muster tell ${id.slice(-8)} --question 1 "ANSWER"`;
