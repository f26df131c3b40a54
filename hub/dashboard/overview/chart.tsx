import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { onThemeChange } from '../app/theme.js';
import { NONE } from '../controls/format.js';
import type { Tone } from '../controls/status.js';

export interface Series {
  label: string;
  tone: Tone;
  values: (number | null)[];
  /** Stands for the whole window while no bar is pointed at. */
  summary: number | null;
}

interface ChartProps {
  title: string;
  /** The start of each bucket, in milliseconds. */
  times: number[];
  bucketMs: number;
  /** Stacked from the bottom up. */
  series: Series[];
  /** For each bucket, whether its values are only a part of the truth. */
  partial?: boolean[];
  format(value: number): string;
  /** The distances between grid lines that read well in this unit, from the smallest. */
  steps: number[];
  whenEmpty: string;
}

const HEIGHT = 150;
const DAY_MS = 86_400_000;

function timeLabel(ms: number, stepMs: number): string {
  const date = new Date(ms);
  if (stepMs > 2 * DAY_MS) return date.toLocaleDateString([], { month: 'short', day: 'numeric' });
  if (date.getHours() + date.getMinutes() === 0)
    return date.toLocaleDateString([], { weekday: 'short', day: 'numeric' });
  return date.toLocaleTimeString([], { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });
}

/** Each bar is drawn from zero, so the tallest goes first and the others cover it. */
function stacked({ times, bucketMs, series }: ChartProps): uPlot.AlignedData {
  const tops = series.map((_, level) =>
    times.map(
      (_time, at) => series.slice(0, level + 1).reduce((sum, { values }) => sum + (values[at] ?? 0), 0) || null,
    ),
  );
  return [times.map((time) => time + bucketMs / 2), ...tops.reverse()];
}

function plotOptions(host: HTMLElement, props: () => ChartProps, onPoint: (at: number | null) => void): uPlot.Options {
  const style = getComputedStyle(host);
  const colour = (name: string): string => style.getPropertyValue(`--${name}`);
  const axis = { stroke: colour('muted'), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  const { series, steps, format } = props();
  const bars = uPlot.paths.bars?.({ size: [0.72, 28] });
  return {
    width: host.clientWidth,
    height: HEIGHT,
    ms: 1,
    padding: [10, 22, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    scales: {
      x: { range: (_plot, first, last) => [first - props().bucketMs / 2, last + props().bucketMs / 2] },
      y: { range: (_plot, _min, max) => [0, Math.max((max ?? 0) * 1.1, steps[0] ?? 1)] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 64,
        grid: { show: false },
        values: (_plot, ticks, _axis, _space, step) => ticks.map((tick) => timeLabel(tick, step)),
      },
      {
        ...axis,
        // There are no labels at the first layout.
        size: (_plot, labels) => Math.max(56, ...(labels ?? []).map((label) => label.length * 7 + 8)),
        space: 28,
        incrs: steps,
        grid: { stroke: colour('line'), width: 1 },
        values: (_plot, ticks) => ticks.map((tick) => (tick === 0 ? '0' : format(tick))),
      },
    ],
    series: [
      {},
      ...series
        .toReversed()
        .map(({ tone }) => ({ fill: colour(`${tone}-fill`), width: 0, paths: bars, points: { show: false } })),
    ],
    hooks: { setCursor: [(plot) => onPoint(plot.cursor.idx ?? null)] },
  };
}

export function Chart(props: ChartProps): VNode {
  const { title, times, series, partial = [], format, whenEmpty } = props;
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const latest = useRef(props);
  latest.current = props;
  const [pointed, setPointed] = useState<number | null>(null);

  useLayoutEffect(() => {
    const element = host.current as HTMLElement;
    const draw = (): void => {
      plot.current?.destroy();
      const options = plotOptions(element, () => latest.current, setPointed);
      plot.current = new uPlot(options, stacked(latest.current), element);
    };
    draw();
    const resizes = new ResizeObserver(() => plot.current?.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizes.observe(element);
    const stopWatchingTheme = onThemeChange(draw);
    return () => {
      stopWatchingTheme();
      resizes.disconnect();
      plot.current?.destroy();
    };
  }, []);
  useEffect(() => plot.current?.setData(stacked(props)), [props]);

  const time = pointed === null ? undefined : times[pointed];
  const isPartial = pointed === null ? partial.includes(true) : partial[pointed];
  const empty = series.every(({ values }) => !values.some(Boolean));
  return (
    <figure class={empty ? 'panel chart blank' : 'panel chart'}>
      <figcaption>
        <h3>{title}</h3>
        {time !== undefined && (
          <span class="muted">
            {new Date(time).toLocaleString([], {
              weekday: 'short',
              day: 'numeric',
              hour: '2-digit',
              minute: '2-digit',
            })}
          </span>
        )}
        <div class="legend">
          {series.map(({ label, tone, values, summary }) => {
            const value = pointed === null ? summary : values[pointed];
            return (
              <span key={label} class={tone}>
                <b>{typeof value === 'number' ? format(value) + (isPartial ? '+' : '') : NONE}</b> {label}
              </span>
            );
          })}
        </div>
      </figcaption>
      <div ref={host} class="plot" />
      {empty && <p class="nothing">{whenEmpty}</p>}
    </figure>
  );
}
