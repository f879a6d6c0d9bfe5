import { byId, clock, svg } from './dom.js';

const LEFT = 44;
const RIGHT = 634;
const TOP = 8;
const BOTTOM = 160;
const BARS_TOP = 170;
const BARS_BOTTOM = 210;
const ENDINGS = ['served', 'refused', 'abandoned', 'failed'];
const LEAST_SPAN_MS = 60_000;

/** The smallest of 1, 2, 4, 6, 8 or 10 times a power of ten that is not below the value. */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= value);
}

const label = (x, y, anchor, text) => svg('text', { x, y, 'text-anchor': anchor }, text);

export function drawChart(points) {
  const end = points.at(-1).at_ms;
  const span = Math.max(LEAST_SPAN_MS, end - points[0].at_ms);
  const top = roundUp(1.05 * Math.max(...points.flatMap((point) => [point.backlog_seconds, point.deadline_seconds]), 0.1));
  const x = (millis) => RIGHT - ((RIGHT - LEFT) * (end - millis)) / span;
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / top;
  const line = (field) => points.map((point) => `${x(point.at_ms).toFixed(1)},${y(point[field]).toFixed(1)}`).join('L');

  byId('chart').replaceChildren(
    ...[0, top / 2, top].flatMap((value) => [
      svg('line', { class: 'grid', x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) }),
      label(LEFT - 6, y(value) + 4, 'end', `${+value.toPrecision(3)} s`),
    ]),
    svg('path', { class: 'backlog', d: `M${x(points[0].at_ms)},${BOTTOM}L${line('backlog_seconds')}L${RIGHT},${BOTTOM}` }),
    svg('path', { class: 'deadline', d: `M${line('deadline_seconds')}` }),
    ...endings(points, x),
    label(LEFT, 226, 'start', clock(end - span)),
    label((LEFT + RIGHT) / 2, 226, 'middle', clock(end - span / 2)),
    label(RIGHT, 226, 'end', `${clock(end)} UTC`),
  );
}

function endings(points, x) {
  const most = Math.max(1, ...points.map((point) => ENDINGS.reduce((sum, ending) => sum + point[ending], 0)));
  const width = Math.max(1.5, Math.min(8, (x(points.at(-1).at_ms) - x(points[0].at_ms)) / points.length - 1));
  const bars = points.flatMap((point) => {
    let y = BARS_BOTTOM;
    return ENDINGS.filter((ending) => point[ending]).map((ending) => {
      const height = ((BARS_BOTTOM - BARS_TOP) * point[ending]) / most;
      y -= height;
      return svg('rect', { class: ending, x: Math.max(LEFT, x(point.at_ms) - width), y, width, height });
    });
  });
  return [
    svg('line', { class: 'grid', x1: LEFT, x2: RIGHT, y1: BARS_BOTTOM, y2: BARS_BOTTOM }),
    label(LEFT - 6, BARS_TOP + 12, 'end', String(most)),
    label(LEFT - 6, BARS_BOTTOM, 'end', 'ended'),
    ...bars,
  ];
}
