import { expect, it } from 'vitest';
import { matchError } from './error-patterns.js';

it.each([
  ['Error: rate limit exceeded', 'rate_limited'],
  ['Rate limit reached for requests', 'rate_limited'],
  ['rate limit', 'rate_limited'],
  ['error: rate limit', 'rate_limited'],
  ['Rate limited, try again in 20s', 'rate_limited'],
  ['openai.RateLimitError: slow down', 'rate_limited'],
  ['{"type":"error","error":{"type":"rate_limit_error"}}', 'rate_limited'],
  ['HTTP 429', 'rate_limited'],
  ['HTTP/1.1 429 Too Many Requests', 'rate_limited'],
  ['Request failed with status code 429', 'rate_limited'],
  ['Error: 429', 'rate_limited'],
  ['API Error: 429 {"message":"later"}', 'rate_limited'],
  ['Quota exceeded for metric requests', 'rate_limited'],
  ['You exceeded your current quota', 'rate_limited'],
  ['curl: (7) Failed to connect: Connection refused', 'provider_error'],
  ['Error: connect ECONNREFUSED 127.0.0.1:443', 'provider_error'],
  ['connection reset by peer', 'provider_error'],
  ['Connection error.', 'provider_error'],
  ['requests.exceptions.ConnectionError: aborted', 'provider_error'],
  ['Error: read ECONNRESET', 'provider_error'],
  ['API Error: 500 Internal server error', 'provider_error'],
  ['[agent] api error (overloaded)', 'provider_error'],
  ["fatal: Authentication failed for 'https://example.com/'", 'auth_failed'],
  ['Invalid API key · Please run /login', 'auth_failed'],
  ['API Error: 401 Unauthorized', 'auth_failed'],
  ['Unauthorized', 'auth_failed'],
  ['\u001b[31mERROR\u001b[0m: UNAUTHORIZED', 'auth_failed'],
  ['403 Forbidden', 'auth_failed'],
  ['error: access to this resource is forbidden', 'auth_failed'],
  ['Model not available', 'model_unavailable'],
  ['Error: model gpt-9 is not available in your region', 'model_unavailable'],
])('matches %j', (line, code) => {
  expect(matchError(line, [])?.code).toBe(code);
});

it.each([
  'handles_unauthorized ok',
  'line 429',
  'error at line 429 of parser.c',
  'src/api.ts:429:12 warning: unused variable',
  'Compiled 429 modules in 4.29s',
  'Received 429 packages',
  'test auth::rejects_invalid_api_key ... ok',
  '  ✓ returns 401 Unauthorized without a token (4 ms)',
  'ok 12 - retries after connection reset',
  'tests/test_client.py::test_connection_error PASSED [ 40%]',
  'Compiling rate-limit v0.3.1',
  'Adding a rate limit to the login route',
  'x-ratelimit-remaining: 4999',
  'Rate limit: 4999 of 5000 left',
  'Editing src/errors/unauthorized.ts',
  'error: cannot find pages/forbidden.html',
  'Checking that unauthorized users are redirected',
  'Scanning for forbidden imports',
  'Improving the API error messages',
  'Downloading model: 3 available',
  '',
])('lets %j pass', (line) => {
  expect(matchError(line, [])).toBeUndefined();
});

it("tries a runner's own patterns first", () => {
  const custom = [{ pattern: /out of credits|forbidden/i, code: 'rate_limited' as const }];
  expect(matchError('OUT OF CREDITS', custom)).toEqual({ code: 'rate_limited', line: 'OUT OF CREDITS' });
  expect(matchError('403 Forbidden', custom)?.code).toBe('rate_limited');
  expect(matchError('401 Unauthorized', custom)?.code).toBe('auth_failed');
});
