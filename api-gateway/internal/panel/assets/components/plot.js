// @ts-check
// The SVG of a plot is scaled non-uniformly, so its labels are HTML elements outside it.
import { h, svg } from '../core/dom.js';

/**
 * Returns a round number that is at least the maximum of values.
 * @param {number[]} values
 */
function computeAxisMax(values) {
  const maxValue = Math.max(...values) || 1;
  const unit = 10 ** Math.floor(Math.log10(maxValue));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= maxValue) ?? 10);
}

/** @typedef {{ name: string, from: string, to: string, format: (value: number) => string }} Labels */

/**
 * @param {Labels} labels
 * @param {number} axisMax
 * @param {SVGElement[]} marks drawn from 0 to 100 on both axes
 */
function drawAxes({ name, from, to, format }, axisMax, marks) {
  const grid = [0, 50, 100].map((y) => svg('line', { class: 'grid', x1: 0, x2: 100, y1: y, y2: y }));
  return h(
    'figure',
    'plot',
    h('div', 'y-axis', ...[axisMax, axisMax / 2, 0].map((value) => h('span', '', format(value)))),
    svg(
      'svg',
      { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': name },
      ...grid,
      ...marks,
    ),
    h('div', 'x-axis', h('span', '', from), h('span', '', to)),
  );
}

/** @param {Labels} labels @param {{ x: number, value: number }[]} points x runs from 0 to 1 */
export function drawLinePlot(labels, points) {
  const axisMax = computeAxisMax([0, ...points.map(({ value }) => value)]);
  const coordinates = points.map(({ x, value }) => [100 * x, 100 - (100 * value) / axisMax]);
  const first = coordinates[0];
  const last = coordinates.at(-1);
  return drawAxes(
    labels,
    axisMax,
    !first || !last
      ? []
      : [
          svg('polygon', { class: 'area', points: [[first[0], 100], ...coordinates, [last[0], 100]].join(' ') }),
          svg('polyline', { class: 'line', points: coordinates.join(' ') }),
        ],
  );
}

/** @param {Labels} labels @param {{ name: string, value: number }[]} bars */
export function drawBarPlot(labels, bars) {
  const axisMax = computeAxisMax(bars.map(({ value }) => value));
  const slot = 100 / bars.length;
  return drawAxes(
    labels,
    axisMax,
    bars.map(({ name, value }, index) => {
      const height = (100 * value) / axisMax;
      return svg(
        'rect',
        { class: 'bar', x: (index + 0.15) * slot, width: 0.7 * slot, y: 100 - height, height },
        svg('title', {}, `${name}: ${labels.format(value)}`),
      );
    }),
  );
}
