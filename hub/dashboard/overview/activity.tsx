import type { VNode } from 'preact';
import { parseDuration } from '../../../shared/src/duration.js';
import type { ActivityPoint, Dashboard } from '../../../shared/src/operations.js';
import { href, type Route } from '../app/route.js';
import { count, dollars, duration } from '../controls/format.js';
import type { Tone } from '../controls/status.js';
import { Chart, type Series } from './chart.js';

const WINDOWS = ['15m', '1h', '24h', '4d', '7d', '30d'];
/** Reaches from Friday morning to Monday evening. */
const WEEKEND = '4d';

const decades = (from: number): number[] =>
  Array.from({ length: 10 }, (_, power) => [1, 2, 5].map((step) => step * from * 10 ** power)).flat();
const COUNT_STEPS = decades(1);
const DOLLAR_STEPS = decades(0.01);
const TIME_STEPS = '10ms 50ms 200ms 500ms 1s 2s 5s 10s 30s 1m 2m 5m 10m 30m 1h 2h 6h 12h 1d 5d 30d 365d'
  .split(' ')
  .map(parseDuration);

export function windowOf({ params }: Route): string {
  return WINDOWS.find((window) => window === params.window) ?? WEEKEND;
}

function meanWait(points: ActivityPoint[]): number | null {
  const started = points.reduce((sum, point) => sum + point.started, 0);
  return started ? points.reduce((sum, point) => sum + (point.mean_wait_ms ?? 0) * point.started, 0) / started : null;
}

export function Activity({ recent, window }: { recent: Dashboard['recent']; window: string }): VNode {
  const { points } = recent;
  const axis = { times: points.map((point) => Date.parse(point.at)), bucketMs: recent.bucket_ms };
  const summed = (label: string, tone: Tone, read: (point: ActivityPoint) => number): Series => {
    const values = points.map(read);
    return { label, tone, values, summary: values.reduce((sum, value) => sum + value, 0) };
  };
  const waits = points.map((point) => point.mean_wait_ms);
  return (
    <section class="stack">
      <header class="section-head">
        <h2>Activity</h2>
        <nav class="segments" aria-label="Window">
          {WINDOWS.map((choice) => (
            <a key={choice} href={href('/', { window: choice })} aria-current={choice === window}>
              {choice}
            </a>
          ))}
        </nav>
      </header>
      <div class="charts">
        <Chart
          {...axis}
          title="Throughput"
          series={[
            // Not "completed": partial passes are in it, so it would disagree with the count above.
            summed('finished', 'good', (point) => point.completed),
            summed('failed', 'bad', (point) => point.failed),
          ]}
          format={count}
          steps={COUNT_STEPS}
          whenEmpty="No task ended in this window"
        />
        <Chart
          {...axis}
          title="Queue wait"
          series={[{ label: 'on average', tone: 'busy', values: waits, summary: meanWait(points) }]}
          format={duration}
          steps={TIME_STEPS}
          whenEmpty="No task waited in this window"
        />
        <Chart
          {...axis}
          title="Spend"
          series={[
            summed('useful', 'busy', (point) => point.useful_usd),
            summed('wasted', 'warn', (point) => point.wasted_usd),
          ]}
          partial={points.map((point) => point.cost_complete === false)}
          format={dollars}
          steps={DOLLAR_STEPS}
          whenEmpty="No cost was reported in this window"
        />
        <Chart
          {...axis}
          title="Wasted time"
          series={[summed('failed, cancelled or rejected', 'warn', (point) => point.wasted_seconds * 1_000)]}
          format={duration}
          steps={TIME_STEPS}
          whenEmpty="Nothing was wasted in this window"
        />
      </div>
    </section>
  );
}
