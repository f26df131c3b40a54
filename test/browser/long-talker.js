// Prints 7,000 tool calls with their output as Claude Code's events, which is close to the limit of a transcript.
const emit = (event) => console.log(JSON.stringify(event));

if (process.argv.includes('-p')) {
  for (let number = 0; number < 7_000; number++) {
    const id = `call-${number}`;
    const input = { command: `step ${number}.` };
    emit({ type: 'assistant', message: { content: [{ type: 'tool_use', id, name: 'Bash', input }] } });
    const content = `${'a line of output\n'.repeat(330)}end ${number}.`;
    emit({ type: 'user', message: { content: [{ type: 'tool_result', tool_use_id: id, content }] } });
  }
  emit({ type: 'result', subtype: 'success', result: 'Done' });
} else console.log('--output-format --include-partial-messages --permission-mode --allowedTools');
