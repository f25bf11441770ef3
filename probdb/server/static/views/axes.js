// Scales, axes and text for plots. A unit is a pixel of the screen, so text keeps its size at any width.

import { shape } from "../common/dom.js";

/** A function from values to pixels, with round ticks.
 * @typedef {((value: number) => number) & {ticks: number[], start: number, end: number}} Scale */

/** @type {(values: Iterable<number>, start: number, end: number) => Scale} */
export const scale = (values, start, end) => {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values)
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  const span = high - low || Math.abs(high) || 1;
  const most = Math.max(3, Math.min(8, Math.floor(Math.abs(end - start) / 55)));
  const magnitude = 10 ** Math.floor(Math.log10(span / most));
  const step = magnitude * ([1, 2, 5].find((each) => span / (each * magnitude) <= most) ?? 10);
  const ticks = Array.from({ length: most + 1 }, (_, count) => (Math.ceil(low / step) + count) * step);
  const place = (/** @type {number} */ value) => start + ((value - low) / span) * (end - start);
  return Object.assign(place, { ticks: ticks.filter((tick) => tick <= low + span), start, end });
};

/** @param {number} tick */
const tickLabel = (tick) => String(Number(tick.toPrecision(10)));

/** @type {(x: number, y: number, anchor: string, content: string, kind?: string) => SVGElement} */
export const text = (x, y, anchor, content, kind) =>
  shape("text", { x, y, "text-anchor": anchor, class: kind }, content);

/** @type {(x: Scale, top: number, bottom: number, title: string) => SVGElement} */
export const xAxis = (x, top, bottom, title) => {
  const ticks = x.ticks.map((tick) => [
    shape("path", { class: "rule", d: `M${x(tick)} ${top}V${bottom}` }),
    text(x(tick), bottom + 16, "middle", tickLabel(tick), "quiet"),
  ]);
  return shape("g", {}, ticks, text((x.start + x.end) / 2, bottom + 36, "middle", title));
};

/** @type {(y: Scale, left: number, right: number, title: string) => SVGElement} */
export const yAxis = (y, left, right, title) => {
  const ticks = y.ticks.map((tick) => [
    shape("path", { class: "rule", d: `M${left} ${y(tick)}H${right}` }),
    text(left - 8, y(tick) + 4, "end", tickLabel(tick), "quiet"),
  ]);
  const turned = shape("g", { transform: "rotate(-90)" }, text(-(y.start + y.end) / 2, 12, "middle", title));
  return shape("g", {}, ticks, turned);
};

/** @type {(width: number, bottom: number, label: string, ...parts: Children) => SVGElement} */
export const chart = (width, bottom, label, ...parts) =>
  shape("svg", { width, height: bottom + 44, role: "img", "aria-label": label }, ...parts);
