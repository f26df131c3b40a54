// The three providers' wire formats, as far as their CLIs need them.
import { randomUUID } from 'node:crypto';

/** What every answer is billed as. `input` includes `cached`. */
export const TOKENS_PER_ANSWER = { input: 1_200, cached: 200, output: 50 };

const { input, cached, output } = TOKENS_PER_ANSWER;
const newId = (prefix) => `${prefix}_${randomUUID().replaceAll('-', '').slice(0, 20)}`;
const named = (events) => events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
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
  stream(reply, request) {
    const tool = reply.command
      ? { name: 'Bash', input: { command: reply.command } }
      : reply.json && request.schema && { name: 'StructuredOutput', input: reply.json };
    const [content_block, delta] = tool
      ? [
          { type: 'tool_use', id: newId('toolu'), name: tool.name, input: {} },
          { type: 'input_json_delta', partial_json: JSON.stringify(tool.input) },
        ]
      : [
          { type: 'text', text: '' },
          { type: 'text_delta', text: reply.text },
        ];
    const usage = { input_tokens: input - cached, cache_read_input_tokens: cached, output_tokens: 1 };
    const message = { id: newId('msg'), type: 'message', role: 'assistant', model: request.model, content: [], usage };
    return named([
      { type: 'message_start', message },
      { type: 'content_block_start', index: 0, content_block },
      { type: 'content_block_delta', index: 0, delta },
      { type: 'content_block_stop', index: 0 },
      {
        type: 'message_delta',
        delta: { stop_reason: tool ? 'tool_use' : 'end_turn' },
        usage: { output_tokens: output },
      },
      { type: 'message_stop' },
    ]);
  },
  error(status, message) {
    const types = { 401: 'authentication_error', 404: 'not_found_error', 429: 'rate_limit_error', 500: 'api_error' };
    return { type: 'error', error: { type: types[status] ?? 'invalid_request_error', message } };
  },
};

const openai = {
  serves: (path) => path === '/v1/responses',
  read: (body) => ({
    model: body.model,
    texts: body.input.filter(({ role }) => role === 'user').flatMap(({ content }) => content.map(({ text }) => text)),
    toolResults: body.input
      .filter(({ type }) => type === 'function_call_output')
      .map(({ output }) => JSON.stringify(output)),
    afterTool: body.input.at(-1).type === 'function_call_output',
    schema: body.text?.format?.schema,
  }),
  stream(reply) {
    const id = newId('resp');
    const item = reply.command
      ? {
          type: 'function_call',
          call_id: newId('call'),
          name: 'exec_command',
          arguments: JSON.stringify({ cmd: reply.command }),
        }
      : { type: 'message', role: 'assistant', id: newId('msg'), content: [{ type: 'output_text', text: reply.text }] };
    const usage = {
      input_tokens: input,
      input_tokens_details: { cached_tokens: cached },
      output_tokens: output,
      total_tokens: input + output,
    };
    return named([
      { type: 'response.created', response: { id } },
      { type: 'response.output_item.done', item },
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
  stream(reply) {
    const part = reply.command
      ? { functionCall: { name: 'run_shell_command', args: { command: reply.command } } }
      : { text: reply.text };
    const usageMetadata = {
      promptTokenCount: input,
      cachedContentTokenCount: cached,
      candidatesTokenCount: output,
      totalTokenCount: input + output,
    };
    const candidates = [{ content: { role: 'model', parts: [part] }, finishReason: 'STOP' }];
    return `data: ${JSON.stringify({ candidates, usageMetadata })}\n\n`;
  },
  error(code, message) {
    const names = { 401: 'UNAUTHENTICATED', 404: 'NOT_FOUND', 429: 'RESOURCE_EXHAUSTED', 500: 'INTERNAL' };
    return { error: { code, message, status: names[code] ?? 'INVALID_ARGUMENT' } };
  },
};

export const DIALECTS = [anthropic, openai, google];
