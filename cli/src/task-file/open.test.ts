// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the placeholders of a task
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { loadHubSettings } from '../../../hub/src/settings.js';
import { decodeText } from '../../../shared/src/node/text-file.js';
import { loadSidecarSettings } from '../../../sidecar/src/settings/load.js';
import { openTaskFile, parseTasks } from './open.js';
import { TaskFile } from './submission.js';

const folder = mkdtempSync(join(tmpdir(), 'muster-task-files-'));
afterAll(() => rmSync(folder, { recursive: true }));

function read(name, content, flags = {}) {
  const parsed = parseTasks(decodeText(Buffer.from(content), name), name, flags.prompt);
  const { task, batch } = new TaskFile(parsed, name, folder).submission({ task: flags, batch: {} });
  return { task, batch, tasks: batch?.tasks, remarks: parsed.remarks?.join('\n') };
}

describe('a table', () => {
  const CLEAN = 'name,prompt,max_cost_usd,must_change\ncafé,"One, ""two""\nthree",1.5,false\nb,Go on,,\n';
  const TASKS = [
    { name: 'café', prompt: 'One, "two"\nthree', max_cost_usd: 1.5, must_change: false },
    { name: 'b', prompt: 'Go on' },
  ];
  const SEMICOLONS = 'Name;PROMPT; Max Cost (USD) ;Must change\ncafé;"One, ""two""\nthree";1,5;FALSE\nb;Go on;;\n';

  it.each(
    Object.entries({
      'as it is': CLEAN,
      'semicolons, decimal commas and headings for people': SEMICOLONS,
      'a sep= line': `sep=;\n${SEMICOLONS}`,
      tabs: SEMICOLONS.replaceAll(';', '\t'),
      'title rows': `Friday, week 3;;;\nPrompt;;;\n;;;\n${SEMICOLONS}`,
      'empty rows and columns': `\n${CLEAN.replace(/^(?=name|café|b)/gm, ',,,,\n,')},,,,,,\n\n`,
      'mixed line ends and a BOM': `\uFEFF${CLEAN.replace('\n', '\r\n').replace('false\n', 'false\r')}`,
      'UTF-16': Buffer.from(`\uFEFF${SEMICOLONS.replaceAll(';', '\t')}`, 'utf16le'),
      'spaces after commas': CLEAN.replace('café,', 'café , ').replace('b,', 'b, '),
      'a pair above the header': `Name,Friday batch\n${CLEAN}`,
      'a space after a quoted cell': CLEAN.replace('three",', 'three" ,'),
      'its header again, in another case': CLEAN.replace('\nb,', '\nName,PROMPT,Max cost usd,Must change\nb,'),
      'its header again': CLEAN.replace('\nb,', '\nname,prompt,max_cost_usd,must_change\nb,'),
    }),
  )('gives the same tasks with %s, by its name or by its look', (_, content) => {
    for (const name of ['t.csv', 'T.TSV', 't.txt', 'stdin']) expect(read(name, content).tasks, name).toEqual(TASKS);
  });

  it('has parts, lists and JSON in its columns', () => {
    const columns = {
      command: 'echo "a" b',
      Repo: 'app',
      'workspace.push': 'yes',
      labels: '"a=1, b=2"',
      'labels.Team': '007',
      'env.X': 'TRUE',
      requires: '"gpu, linux"',
      artifacts: '"*.{a,b}; c"',
      retry_exit_codes: '75',
      verify: '"cut -d, -f1 x"',
      Verify: '[ -f x ]',
      input: '"{""n"": 1}"',
      tier: 'Simple',
    };
    expect(read('t.csv', `${Object.keys(columns)}\n${Object.values(columns)}`).tasks).toEqual([
      {
        command: 'echo "a" b',
        workspace: { repo: join(folder, 'app'), push: true },
        labels: { a: '1', b: '2', team: '007' },
        env: { X: 'TRUE' },
        requires: ['gpu', 'linux'],
        artifacts: ['*.{a,b}', 'c'],
        retry_exit_codes: [75],
        verify: ['cut -d, -f1 x', '[ -f x ]'],
        input: { n: 1 },
        tier: 'simple',
      },
    ]);
  });

  it('of one column keeps its commas', () => {
    expect(read('t.csv', 'Prompt\nOne, two; three\n"Four, five"').tasks).toEqual([
      { prompt: 'One, two; three' },
      { prompt: 'Four, five' },
    ]);
  });

  it('from a tracker works with a template, and says what it left out', () => {
    const jira =
      'Summary,Issue key,Priority,Labels,Labels,Status,Comment,Runner\nFix ${{ Status }},A-1,High,ui,web,Open,hm,codex\n';
    const { tasks, remarks } = read('jira.csv', jira, { prompt: '${{ issue key }}: ${{Summary}} [${{ Labels }}]' });
    expect(tasks).toEqual([{ prompt: 'A-1: Fix ${{ Status }} [ui, web]', runner: 'codex' }]);
    expect(remarks).toMatch(/set fields of the tasks: "Runner"\n.*left out.*: "Priority", "Status", "Comment"$/);
  });

  it('takes no text that the template quotes for a step, and no column of an export for a slip', () => {
    const { tasks } = read('t.csv', 'Setup,Verify,Mode,Inputs,Cost Capitalization\nLog in,It works,a,b,c', {
      prompt: '${{ Setup }}: ${{ Verify }}',
    });
    expect(tasks).toEqual([{ prompt: 'Log in: It works' }]);
  });

  it('keeps the tabs of code in a cell, and drops a title that repeats its one heading', () => {
    expect(read('t.tsv', 'name\tprompt\na\t"Mend:\n\tx()"').tasks).toEqual([{ name: 'a', prompt: 'Mend:\n\tx()' }]);
    expect(read('t.csv', 'Prompt\nprompt\nGo').tasks).toEqual([{ prompt: 'Go' }]);
  });

  it('does not run a command that the template quotes', () => {
    expect(read('t.csv', 'command\nmake clean', { prompt: 'Explain ${{ command }}' }).tasks).toEqual([
      { prompt: 'Explain make clean' },
    ]);
  });
});

it.each([
  ['t.yaml', '- One\n- "Two: b"\n'],
  ['t.json', '["One", "Two: b"]'],
  ['t.jsonl', '"One"\n"Two: b"'],
  ['t.yaml', 'tasks: [One, {prompt: "Two: b"}]'],
  ['t.txt', '\nOne\r\nTwo: b  \n\n'],
  ['t.txt', 'One\n\nTwo: b'],
])('reads plain prompts from %s', (name, content) => {
  expect(read(name, content).tasks).toEqual([{ prompt: 'One' }, { prompt: 'Two: b' }]);
});

it("reads prompt_file from the task file's folder, and fills it for each cell", () => {
  mkdirSync(join(folder, 'prompts'));
  writeFileSync(join(folder, 'prompts/a.md'), 'Try ${{ matrix.python }}\n');
  const { batch } = read(
    't.yaml',
    'name: up\nidempotency_key: k\nprompt_file: prompts/a.md\nmatrix: {python: [3.9, 3.10]}',
  );
  expect(batch).toMatchObject({
    name: 'up',
    idempotency_key: 'k',
    tasks: [{ prompt: 'Try 3.9\n' }, { prompt: 'Try 3.10\n' }],
  });
  expect(read('t.csv', 'Prompt file\nprompts/a.md').tasks).toEqual([{ prompt: 'Try ${{ matrix.python }}\n' }]);
  expect(read('t.yaml', 'defaults: {prompt_file: prompts/a.md}\ntasks: [{runner: a}]').batch.defaults.prompt).toMatch(
    /^Try/,
  );
});

it("lets a flag beat a matrix's key, and takes a cell's relative repository from the file's folder", () => {
  const { tasks } = read('t.yaml', 'prompt: x\nmatrix: {runner: [a, b], repo: [one, two]}', { runner: 'c' });
  expect(tasks.map(({ runner, workspace }) => [runner, workspace.repo])).toEqual([
    ['c', join(folder, 'one')],
    ['c', join(folder, 'two')],
  ]);
});

it.each(['"prompt": hi', '%YAML 1.2\n---\nprompt: hi'])('still reads YAML in a .txt file: %j', (content) => {
  expect(read('t.txt', content).task).toEqual({ prompt: 'hi' });
});

it("refuses a matrix's placeholder in the repository's defaults", () => {
  const file = new TaskFile(parseTasks('prompt: "${{ matrix.v }}"\nmatrix: {v: [a]}', 't.yaml'), 't.yaml', folder);
  const complete = (task) => ({ verify: ['test ${{ matrix.v }}'], ...task });
  expect(() => file.submission({ task: {}, batch: {}, complete })).toThrow(/verify: comes from muster.yaml/);
});

it('takes what has a plain meaning', () => {
  const loose =
    'prompt: x\nmodel: null\ninput: null\npriority: "5"\nverify: npm test\nretry_exit_codes: 75\nworkspace: {repo: /a, ref: ~, push: "true"}';
  const task = {
    prompt: 'x',
    input: null,
    priority: 5,
    verify: ['npm test'],
    retry_exit_codes: [75],
    workspace: { repo: '/a', push: true },
  };
  expect(read('t.yaml', loose).task).toEqual(task);
  expect(read('t.yaml', `- ${loose.replaceAll('\n', '\n  ')}`).tasks).toEqual([task]);
  const merged = read(
    't.yaml',
    'defaults: {workspace: {repo: /a, push: true}}\ntasks: [{prompt: x, workspace: {ref: "4.0"}}]',
  );
  expect(merged.tasks[0].workspace).toEqual({ repo: '/a', push: true, ref: '4.0' });
});

it('takes an empty prompt for none where something else says what to do', () => {
  expect(read('t.yaml', 'prompt:\ncommand: make').task).toEqual({ command: 'make' });
  expect(read('t.yaml', 'prompt:', { prompt: 'Go' }).task).toEqual({ prompt: 'Go' });
  expect(read('t.yaml', 'defaults: {prompt: Go}\ntasks: [{name: a, prompt: null}]').tasks).toEqual([{ name: 'a' }]);
});

it('takes the same in the settings of a hub', () => {
  const configFile = join(folder, 'hub.yaml');
  writeFileSync(configFile, 'port: "4871"\nhost: null\n');
  expect(loadHubSettings({ configFile, env: {} })).toMatchObject({ port: 4871, host: '127.0.0.1' });
});

it.each(['sandbox:', 'repositories:', 'runners: {a: {command: x, sandbox: null}}'])(
  'never takes the empty guard %j for none',
  (line) => {
    const configFile = join(folder, 'sidecar.yaml');
    writeFileSync(configFile, `hub: http://127.0.0.1:1\ntoken: a-token\nallow_commands: true\n${line}\n`);
    expect(() => loadSidecarSettings({ configFile, env: {} })).toThrow(/sandbox: must be|repositories: must be/);
  },
);

it('keeps the numbers of a schema that has a property called matrix', () => {
  const { task } = read('t.yaml', 'prompt: x\noutput_schema: {properties: {matrix: {minItems: 3}}}');
  expect(task.output_schema).toEqual({ properties: { matrix: { minItems: 3 } } });
});

const TEMPLATE = { prompt: 'Do ${{ Title }}' };

it.each([
  [
    't.csv',
    'prompt,Owner,Title\na,b,c',
    /^t.csv:1: the columns "Owner", "Title" \(did you mean "name"\?\) are no field.*--prompt/,
  ],
  ['t.csv', 'Summary;Owner\na;b', /the columns "Summary".*"Owner" are no field/],
  ['t.csv', 'prompt,Prompt\na,b', /"prompt", "Prompt" is given twice/],
  ['t.csv', 'name,prompt,Timeout\na,"x\ny",1m\n\nb,x,30', /^t.csv:5: row 4 \(b\): column "Timeout": .*30.* no unit/],
  ['t.csv', 'name,prompt\na,one, two', /^t.csv:2: row 2: column 3 has no heading, and holds "two"/],
  ['t.csv', 'name,prompt\na,"open\nb,c', /^t.csv:2: row 2: a cell opens a quote/],
  ['t.csv', 'name,prompt\na,"open\nb,"c d"\n', /^t.csv:2: row 2: a cell opens a quote/],
  ['t.csv', 'prompt;max_cost_usd\na;1.500', /row 2: column "max_cost_usd": 1.500 may mean 1500 or 1.5/],
  ['t.csv', 'name,prompt\na,b\nprompt,name\nc,d', /row 3: is the header again, in another order/],
  ['t.csv', 'name,prompt\na,', /row 2: column "prompt" is empty/, { runner: 'a' }],
  ['t.csv', 'name,prompt\na,b', /--prompt would replace each cell/, { prompt: 'Fix {{ prompt }}' }],
  ['t.csv', 'Title\na', /give verify a column of its own/, { ...TEMPLATE, verify: ['echo ${{ Title }}'] }],
  ['t.tsv', 'name\tprompt\na\t"Save is broken\nb\tmake it 5"', /row 2: a cell that begins with a quote runs on/],
  ['t.txt', 'Name: a\nPrompt: Fix it', /unknown field/],
  ['t.csv', 'name,prompt\n', /holds no task/],
  ['t.csv', 'One\nTwo', /no row names a field/],
  ['t.tsv', 'prompt\tname\tpriority\na\t\tHigh', /row 2: column "priority": must be a number, not "High"/],
  ['t.csv', `prompt\n${'a\n'.repeat(10_001)}`, /past the limit of 10000 tasks/],
  ['t.csv', 'Name,Owner\na,b', /no such column; the columns are "Name", "Owner"/, TEMPLATE],
  ['t.csv', 'Title,timout\na,1m', /"timout" \(did you mean "timeout"\?\)/, TEMPLATE],
  ['t.csv', 'Title,Max cost ($)\na,1', /"Max cost \(\$\)" \(did you mean "max_cost_usd"\?\)/, TEMPLATE],
  ['t.csv', 'Title,Timeout (min)\na,5', /"Timeout \(min\)" \(did you mean "timeout"\?\)/, TEMPLATE],
  ['t.csv', 'Timeout\n30', /column "Timeout": .*no unit/, { prompt: 'Finish in ${{ Timeout }}' }],
  ['t.csv', '| name | prompt |\n| :-- | --- |\n| a | b |', /^t.csv:2: row 2: is a line of dashes/],
  ['t.txt', ' name | prompt\n------+--------\n a | b', /^t.txt:2: row 2: is a line of dashes/],
  ['t.csv', 'name,Prompt file\na,', /row 2: column "Prompt file" is empty/, { runner: 'a' }],
  ['t.csv', 'Title,Budget (USD)\na,1', /"max_cost_usd"\?\) is no field of a task. Rename or remove it$/, TEMPLATE],
  ['t.csv', 'name,prompt,catch_up\na,,FALSE', /row 2: column "prompt" is empty/, { runner: 'a' }],
  ['t.txt', '| Task | Owner |\n| --- | --- |\n| Mend it | web |', /^t.txt:1: this line is a row of a table/],
  ['t.txt', 'Task | Owner\n:-- | ---\nMend it | web', /^t.txt:2: this line is a row of a table/],
  ['t.yaml', 'runner: a\nprompt:', /^t.yaml:2: prompt: is empty/],
  ['t.yaml', '- prompt: One\n- prompt_file:', /^t.yaml:2: task 2: prompt_file: is empty/, { runner: 'a' }],
  ['t.yaml', 'defaults: {runner: a, prompt: null}\ntasks: [One, {name: b}]', /^[^;]*task 2 \(b\): prompt: is empty/],
  ['t.csv', 'Title,Owner\n,b', /row 2: every column that --prompt uses is empty/, TEMPLATE],
  ['t.txt', 'One\nTwo', /--prompt would replace each prompt/, TEMPLATE],
  ['t.txt', 'Mend the test that\nfails on Fridays', /^t.txt:2: this line seems to continue/],
  ['t.txt', 'One\nTwo\n\nThree', /paragraph of several lines/],
  ['t.txt', 'One\nRename name, prompt, and command', /^t.txt:2: .*read as a table.*write them as a YAML list$/],
  ['t.yaml', '- One\n- Orders: add an index', /^t.yaml:2: task 2: if this line is a prompt, put all of it in quotes;/],
  ['t.yaml', 'tasks:\n- fix the page: it is slow', /^t.yaml:2: task 1: if this line is a prompt/],
  ['t.yaml', '- comand: x', /^t.yaml:1: task 1: comand: unknown field[^;]*; did you mean "command"\?$/],
  ['t.txt', 'comand: x', /did you mean "command"/],
  ['t.txt', '# Friday\n- [ ] One\n- [x] Two', /is a Markdown checklist.*one prompt on each line/],
  ['t.yaml', 'prompt_file: no.md', /^t.yaml:1: prompt_file: cannot read .*no such file/],
  ['t.yaml', '- {prompt: a, prompt_file: b}', /task 1: prompt_file: cannot be given together/],
  ['t.yaml', 'prompt: x\nmatrix:\n  runner: [a]\n  os: [b]', /^t.yaml:4: matrix.os: is never used/],
  ['t.yaml', '- {prompt: x, matrix: {runner: [a, b]}}\n- {name: n}', /^t.yaml:2: task 2 \(n\): a task needs/],
  ['t.json', '{"prompt": "${{ matrix.v }}", "matrix": {"v": [3.10]}}', /3.10 would become 3.1/],
  ['t.yaml', 'prompt: x\nrequires: gpu, linux', /requires: must be a list/],
  ['t.yaml', 'repo: a', /did you mean "workspace.repo"/],
  ['t.yaml', 'title: a', /did you mean "name"/],
  ['t.yaml', 'body: a', /did you mean "prompt"/],
  ['t.yaml', '- budget: 1', /did you mean "max_cost_usd"/],
  ['t.yaml', 'note: a', /unknown field "note"$/],
])('names the place and the cause (case %#)', (name, content, message, flags?) => {
  expect(() => read(name, content, flags)).toThrow(message);
});

it.each([
  ['tasks.xlsx', 'Save its sheet as CSV'],
  ['TODO.md', '--prompt-file'],
])('says what to do with %s', (name, advice) => expect(openTaskFile(name)).rejects.toThrow(advice));
