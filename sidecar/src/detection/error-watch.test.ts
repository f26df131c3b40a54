import { expect, it } from 'vitest';
import { systemClock } from '../../../shared/src/clock.js';
import { until } from '../../../test/support/index.js';
import { Masker } from '../output/masker.js';
import { textStream } from '../output/text-stream.js';
import { ErrorWatch } from './error-watch.js';

it.each([
  ['Invalid API key', 'key-0123456789', 'Invalid API …'],
  ['Invalid API key\n', 'key\nof two lines', 'Invalid API …'],
  ['Unauthorized', 'Unauthorized-0123', '…'],
])(
  'matches %j although its end may begin the secret %j, and does not quote that end',
  async (printed, secret, line) => {
    const watch = new ErrorWatch(systemClock, [], () => {});
    textStream(new Masker([secret]), { masked: (text, held) => watch.push(text, held) }).write(Buffer.from(printed));
    expect(await until(() => watch.match)).toEqual({ code: 'auth_failed', line });
  },
);
