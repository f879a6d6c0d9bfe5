// The charts are drawn at the size that they have on the page, so their labels are as large on a phone as anywhere.
import { byId, clock, number, seconds, svg } from './dom.js';

const LEFT = 54;
const TOP = 8;
const AXIS_HEIGHT = 20;
const BARS_HEIGHT = 40;
const ENDINGS = ['served', 'refused', 'abandoned', 'failed'];
const PERCENTILES = ['p99', 'p95', 'p50'];
const LEAST_SPAN_MS = 60_000;

/** The smallest of 1, 2, 4, 6, 8 or 10 times a power of ten that is not below the value. */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= value);
}

const label = (x, y, anchor, text) => svg('text', { x, y, 'text-anchor': anchor }, text);

/** Clears a chart, and draws its axes for values up to the highest. `below` is left free above the times. */
function frame(id, points, highest, format, below = 0) {
  const chart = byId(id);
  const right = chart.clientWidth - 4;
  const bottom = chart.clientHeight - AXIS_HEIGHT - below;
  const end = points.at(-1).at_ms;
  const span = Math.max(LEAST_SPAN_MS, end - points[0].at_ms);
  const top = roundUp(1.05 * highest);
  const x = (point) => right - ((right - LEFT) * (end - point.at_ms)) / span;
  const y = (value) => bottom - ((bottom - TOP) * value) / top;
  chart.replaceChildren(
    ...[0, top / 2, top].flatMap((value) => [
      svg('line', { class: 'grid', x1: LEFT, x2: right, y1: y(value), y2: y(value) }),
      label(LEFT - 6, y(value) + 4, 'end', value ? format(value) : '0'),
    ]),
    label(LEFT, chart.clientHeight - 3, 'start', clock(end - span)),
    label(right, chart.clientHeight - 3, 'end', `${clock(end)} UTC`),
  );
  /** It has a gap wherever the value is null, and a lone value is a dot. */
  const line = (values) =>
    values.map((value, i) => (value === null ? '' : `${(values[i - 1] ?? null) === null ? 'M' : 'L'}${x(points[i]).toFixed(1)},${y(value).toFixed(1)}h0`)).join('');
  return { chart, x, right, bottom, line };
}

const shortSeconds = (value) => seconds(value).replace('.0 ', ' ');

function drawBacklog(points) {
  const backlogs = points.map((point) => point.backlog_seconds);
  const deadlines = points.map((point) => point.server_deadline_seconds);
  const asked = points.map((point) => (point.deadline_seconds === point.server_deadline_seconds ? null : point.deadline_seconds));
  const { chart, x, right, bottom, line } = frame('chart', points, Math.max(...backlogs, ...deadlines, 0.1), shortSeconds, BARS_HEIGHT + 10);
  const most = Math.max(1, ...points.map((point) => ENDINGS.reduce((sum, ending) => sum + point[ending], 0)));
  const width = Math.max(1.5, Math.min(8, (right - x(points[0])) / points.length - 1));
  const floor = bottom + 10 + BARS_HEIGHT;
  const bars = points.flatMap((point) => {
    let y = floor;
    return ENDINGS.filter((ending) => point[ending]).map((ending) => {
      const height = (BARS_HEIGHT * point[ending]) / most;
      y -= height;
      return svg('rect', { class: ending, x: Math.max(LEFT, x(point) - width), y, width, height });
    });
  });
  chart.append(
    svg('path', { class: 'backlog area', d: `${line(backlogs)}V${bottom}H${x(points[0])}Z` }),
    svg('path', { class: 'deadline', d: line(deadlines) }),
    svg('path', { class: 'asked', d: line(asked) }),
    svg('line', { class: 'grid', x1: LEFT, x2: right, y1: floor, y2: floor }),
    label(LEFT - 6, floor - BARS_HEIGHT + 14, 'end', number(most)),
    label(LEFT - 6, floor, 'end', 'ended'),
    ...bars,
  );
  byId('asked').hidden = asked.every((deadline) => deadline === null);
}

function drawTimes(id, points, field) {
  const series = PERCENTILES.map((percentile) => points.map((point) => point.speed[field][percentile]));
  const { chart, line } = frame(id, points, Math.max(...series[0], 0.005), shortSeconds);
  chart.append(...series.map((values, index) => svg('path', { class: PERCENTILES[index], d: line(values) })));
}

function drawRate(points) {
  // The last point's second is not over yet.
  const rates = points.map((point, index) => (index === points.length - 1 ? null : point.speed.tokens_per_second));
  const { chart, line } = frame('rate-chart', points, Math.max(...rates, 5), number);
  chart.append(svg('path', { class: 'served', d: line(rates) }));
}

export function drawCharts(points) {
  drawBacklog(points);
  drawTimes('first-token-chart', points, 'first_token_seconds');
  drawTimes('inter-token-chart', points, 'inter_token_seconds');
  drawRate(points);
}
