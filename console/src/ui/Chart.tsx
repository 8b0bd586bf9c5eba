import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { compact } from "../format";
import { isDark } from "../shell/theme";
import { Card } from "./Layout";

const HEIGHT = 190;
const LEAST_SPAN_MS = 120_000;
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const exactClock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

export interface Line {
  label: string;
  /** A class that gives the line its colour. */
  tone: string;
  now: number;
  /** Values by time, oldest first. */
  points: Map<number, number>;
}

interface Props {
  title: string;
  lines: Line[];
  spanMs: number;
  format: (value: number) => string;
}

export function Chart({ title, lines, spanMs, format }: Props): VNode {
  const frame = useRef<HTMLDivElement>(null);
  const legend = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const [pointedAt, setPointedAt] = useState<number>();
  const dark = isDark.value;

  useEffect(() => {
    const element = frame.current!;
    const colours = [...legend.current!.querySelectorAll("i")].map(colourOf);
    const options = chartOptions(element, colours, spanMs, setPointedAt);
    const chart = (plot.current = new uPlot(options, [[], ...colours.map(() => [])], element));
    const sizes = new ResizeObserver(() => chart.setSize(sizeOf(element)));
    sizes.observe(element);
    return () => {
      sizes.disconnect();
      chart.destroy();
    };
  }, [dark, spanMs]);

  const times = [...(lines[0]?.points.keys() ?? [])];
  useEffect(() => {
    const values = lines.map(({ points }) => times.map((time) => points.get(time) ?? null));
    plot.current?.setData([times, ...values]);
  });

  return (
    <Card title={title} actions={pointedAt && <small>{exactClock.format(pointedAt)}</small>}>
      <div class="legend" ref={legend}>
        {lines.map(({ label, tone, now, points }) => (
          <span key={label}>
            <i class={`dot ${tone}`} />
            {label} <b>{format(pointedAt ? (points.get(pointedAt) ?? 0) : now)}</b>
          </span>
        ))}
      </div>
      <div class="chart">
        <div ref={frame} role="img" aria-label={`Chart: ${title}`} />
        {times.length < 2 && <small>Collecting the first samples…</small>}
      </div>
    </Card>
  );
}

const colourOf = (element: Element): string => getComputedStyle(element).color;
const sizeOf = (element: Element) => ({ width: element.clientWidth, height: HEIGHT });
const faded = (colour: string, percent: number): string =>
  `color-mix(in srgb, ${colour} ${percent}%, transparent)`;

function chartOptions(
  element: Element,
  colours: string[],
  spanMs: number,
  onPoint: (time?: number) => void,
): uPlot.Options {
  const stroke = colourOf(element);
  const font = `11px ${getComputedStyle(element).fontFamily}`;
  const axis = { stroke, font, ticks: { show: false } };
  return {
    ...sizeOf(element),
    ms: 1,
    padding: [8, 20, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    scales: {
      x: {
        range({ data: [times] }) {
          const last = times[times.length - 1] ?? Date.now();
          // A young server has less to show.
          return [
            last - Math.min(spanMs, Math.max(LEAST_SPAN_MS, last - (times[0] ?? last))),
            last,
          ];
        },
      },
      y: { range: (_chart, _least, most) => [0, Math.max(4, most * 1.1)] },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 80,
        incrs: [1, 2, 5, 10, 15, 30].map((minutes) => minutes * 60_000),
        grid: { show: false },
        values: (_chart, times) => times.map((time) => clock.format(time)),
      },
      {
        ...axis,
        space: 36,
        grid: { stroke: faded(stroke, 16), width: 1 },
        values: (_chart, values) => values.map(compact),
      },
    ],
    series: [
      {},
      ...colours.map((colour, index) => ({
        stroke: colour,
        fill: index === 0 ? faded(colour, 8) : undefined,
        // The third line often lies on the second, which should show through.
        dash: index === 2 ? [4 * devicePixelRatio, 4 * devicePixelRatio] : undefined,
        width: 1.75,
        points: { show: false },
      })),
    ],
    hooks: {
      setCursor: [({ cursor: { idx }, data }) => onPoint(idx == null ? undefined : data[0][idx])],
    },
  };
}
