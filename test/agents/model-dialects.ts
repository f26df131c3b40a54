// The providers' wire formats, as far as their CLIs need them.
import { randomUUID } from 'node:crypto';

/** What every answer is billed as. `input` includes `cached`. */
export const TOKENS_PER_ANSWER = { input: 1_200, cached: 200, output: 50 };

const { input, cached, output } = TOKENS_PER_ANSWER;
const newId = (prefix) => `${prefix}_${randomUUID().replaceAll('-', '').slice(0, 20)}`;
const named = (events) => events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
const listOf = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []));

const anthropic = {
  serves: (path) => path === '/v1/messages',
  read(body) {
    const blocks = body.messages.filter(({ role }) => role === 'user').flatMap(({ content }) => listOf(content));
    return {
      model: body.model,
      texts: blocks.flatMap((block) => block.text ?? []),
      toolResults: blocks.filter(({ type }) => type === 'tool_result').map(({ content }) => JSON.stringify(content)),
      afterTool: blocks.findLast((block) => !block.text?.startsWith('<system-reminder>'))?.type === 'tool_result',
      schema: body.tools?.find(({ name }) => name === 'StructuredOutput')?.input_schema,
    };
  },
  call: ({ command, write, json }, request) =>
    (command && { name: 'Bash', input: { command } }) ||
    (write && { name: 'Write', input: { file_path: write.path, content: write.content } }) ||
    (json && request.schema && { name: 'StructuredOutput', input: json }),
  stream({ tool, thinking, text, stopReason, cacheWrites = 0, thinkingTokens = 0 }, request) {
    const thought = [
      { type: 'thinking', thinking: '' },
      { type: 'thinking_delta', thinking },
      { type: 'signature_delta', signature: 'c2lnbmVk' },
    ];
    const act = tool
      ? [
          { type: 'tool_use', id: newId('toolu'), name: tool.name, input: {} },
          { type: 'input_json_delta', partial_json: JSON.stringify(tool.input) },
        ]
      : [{ type: 'text', text: '' }, ...[text].flat().map((piece) => ({ type: 'text_delta', text: piece }))];
    const usage = {
      input_tokens: input - cached - cacheWrites,
      cache_read_input_tokens: cached,
      cache_creation_input_tokens: cacheWrites,
      output_tokens: 1,
    };
    const message = { id: newId('msg'), type: 'message', role: 'assistant', model: request.model, content: [], usage };
    return named([
      { type: 'message_start', message },
      ...(thinking ? [thought, act] : [act]).flatMap(([content_block, ...deltas], index) => [
        { type: 'content_block_start', index, content_block },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ]),
      {
        type: 'message_delta',
        delta: { stop_reason: stopReason ?? (tool ? 'tool_use' : 'end_turn') },
        usage: { output_tokens: output + thinkingTokens },
      },
      { type: 'message_stop' },
    ]);
  },
  error(status, message) {
    const types = { 401: 'authentication_error', 404: 'not_found_error', 429: 'rate_limit_error', 500: 'api_error' };
    return { type: 'error', error: { type: types[status] ?? 'invalid_request_error', message } };
  },
};

/** A tool whose input is text is one that OpenAI calls custom. */
const openaiCall = ({ name, namespace, input }) =>
  typeof input === 'string'
    ? { type: 'custom_tool_call', call_id: newId('call'), name, input }
    : { type: 'function_call', call_id: newId('call'), name, namespace, arguments: JSON.stringify(input) };

const openai = {
  serves: (path) => path === '/v1/responses',
  read: (body) => ({
    model: body.model,
    texts: body.input.filter(({ role }) => role === 'user').flatMap(({ content }) => content.map(({ text }) => text)),
    toolResults: body.input
      .filter(({ type }) => type === 'function_call_output')
      .map(({ output }) => JSON.stringify(output)),
    afterTool: /_call_output$/.test(body.input.at(-1).type),
    schema: body.text?.format?.schema,
  }),
  call: ({ command, write }) =>
    (command && { name: 'exec_command', input: { cmd: command } }) ||
    (write && {
      name: 'apply_patch',
      input: `*** Begin Patch\n*** Add File: ${write.path}\n+${write.content.trimEnd()}\n*** End Patch\n`,
    }),
  stream({ tool, thinking, text, cacheWrites = 0, thinkingTokens = 0 }) {
    const id = newId('resp');
    const content = [{ type: 'output_text', text: [text].flat().join('') }];
    const item = tool ? openaiCall(tool) : { type: 'message', role: 'assistant', id: newId('msg'), content };
    const thought = { type: 'reasoning', id: newId('rs'), summary: [{ type: 'summary_text', text: thinking }] };
    const usage = {
      input_tokens: input,
      input_tokens_details: { cached_tokens: cached, cache_write_tokens: cacheWrites },
      output_tokens: output + thinkingTokens,
      output_tokens_details: { reasoning_tokens: thinkingTokens },
      total_tokens: input + output + thinkingTokens,
    };
    return named([
      { type: 'response.created', response: { id } },
      ...(thinking ? [thought, item] : [item]).map((each) => ({ type: 'response.output_item.done', item: each })),
      { type: 'response.completed', response: { id, usage } },
    ]);
  },
  error: (status, message) => ({
    error: { message, type: 'invalid_request_error', code: status === 404 ? 'model_not_found' : null },
  }),
};

const google = {
  serves: (path) => path.endsWith(':streamGenerateContent'),
  read(body, path) {
    const parts = body.contents.filter(({ role }) => role === 'user').flatMap((content) => content.parts);
    return {
      model: path.match(/models\/(.*):/)[1],
      texts: parts.flatMap((part) => part.text ?? []),
      afterTool: 'functionResponse' in parts.at(-1),
    };
  },
  call: ({ command, write }) =>
    (command && { name: 'run_shell_command', input: { command } }) ||
    (write && { name: 'write_file', input: { file_path: write.path, content: write.content } }),
  stream({ tool, thinking, text, stopReason = 'STOP', thinkingTokens = 0, promptTokens = input }) {
    const acts = tool
      ? [{ functionCall: { name: tool.name, args: tool.input } }]
      : [text].flat().map((piece) => ({ text: piece }));
    const parts = thinking ? [{ text: thinking, thought: true }, ...acts] : acts;
    const usageMetadata = {
      promptTokenCount: promptTokens,
      cachedContentTokenCount: cached,
      candidatesTokenCount: output,
      thoughtsTokenCount: thinkingTokens,
      totalTokenCount: promptTokens + output + thinkingTokens,
    };
    return parts.map((part, index) => {
      const isLast = index === parts.length - 1;
      const candidates = [{ content: { role: 'model', parts: [part] }, ...(isLast && { finishReason: stopReason }) }];
      return `data: ${JSON.stringify({ candidates, ...(isLast && { usageMetadata }) })}\n\n`;
    });
  },
  error(code, message) {
    const names = { 401: 'UNAUTHENTICATED', 404: 'NOT_FOUND', 429: 'RESOURCE_EXHAUSTED', 500: 'INTERNAL' };
    return { error: { code, message, status: names[code] ?? 'INVALID_ARGUMENT' } };
  },
};

const chatCompletions = {
  serves: (path) => path === '/v1/chat/completions',
  read(body) {
    const textsOf = (wanted) =>
      body.messages.flatMap(({ role, content }) => (role === wanted ? listOf(content).map(({ text }) => text) : []));
    return {
      model: body.model,
      texts: textsOf('user'),
      toolResults: textsOf('tool'),
      afterTool: body.messages.at(-1).role === 'tool',
      tools: body.tools?.map((tool) => tool.function?.name) ?? [],
    };
  },
  // opencode has `write`, and Copilot has `create`.
  call: ({ command, write }, { tools }) =>
    (command && { name: 'bash', input: { command, description: 'A command' } }) ||
    (write && tools.includes('write') && { name: 'write', input: { filePath: write.path, content: write.content } }) ||
    (write && { name: 'create', input: { path: write.path, file_text: write.content } }),
  stream({ tool, thinking, text, stopReason, thinkingTokens = 0 }, { model }) {
    const head = { id: newId('chatcmpl'), object: 'chat.completion.chunk', created: 1, model };
    const call = tool && { name: tool.name, arguments: JSON.stringify(tool.input) };
    const acts = call
      ? [{ tool_calls: [{ index: 0, id: newId('call'), type: 'function', function: call }] }]
      : [text].flat().map((content) => ({ content }));
    const deltas = [{ role: 'assistant' }, ...(thinking ? [{ reasoning_content: thinking }] : []), ...acts];
    const usage = {
      prompt_tokens: input,
      prompt_tokens_details: { cached_tokens: cached },
      completion_tokens: output + thinkingTokens,
      completion_tokens_details: { reasoning_tokens: thinkingTokens },
      total_tokens: input + output + thinkingTokens,
    };
    const chunks = [
      ...deltas.map((delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] })),
      { choices: [{ index: 0, delta: {}, finish_reason: stopReason ?? (tool ? 'tool_calls' : 'stop') }] },
      { choices: [], usage },
    ];
    return [...chunks.map((chunk) => JSON.stringify({ ...head, ...chunk })), '[DONE]'].map(
      (data) => `data: ${data}\n\n`,
    );
  },
  error: openai.error,
};

export const DIALECTS = [anthropic, openai, google, chatCompletions];
