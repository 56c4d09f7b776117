// A feature's windows, tiles and events on a time axis. What would be too small to see gets a closer panel below.

import {DAY, HOUR, instant, MINUTE, printable, SECOND, shape, spellBounds, spellSpan, spellTime} from "./page_text.js";

export const MOST_LANES = 31;
const MARGIN = 14;
const AXIS_HEIGHT = 24;
const FUNNEL_HEIGHT = 24;
const LETTER_WIDTH = 6.7;
const TICK_STEPS = [1, 10, 100, 500, SECOND, 2 * SECOND, 5 * SECOND, 15 * SECOND, 30 * SECOND, MINUTE, 2 * MINUTE,
  5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY, 30 * DAY, 90 * DAY,
  365 * DAY, 3650 * DAY, 36500 * DAY, 365000 * DAY];

const startOf = (span) => (span.start ? instant(span.start) : -Infinity);
const earliest = (times) => times.reduce((a, b) => Math.min(a, b), Infinity);

// Each has the times from `first` to `last`, and is a small part of the one before.
function choosePanels(windows, edge, cutoff) {
  const tiles = windows.flatMap((window) => window.tiles);
  const events = windows.flatMap((window) => window.events).map((event) => instant(event.time));
  const streamed = [...tiles.filter((tile) => tile.from === "stream").map(startOf), ...events].filter(Number.isFinite);
  const end = instant(windows.at(-1).end);
  let first = startOf(windows[0]);
  if (first === -Infinity) {
    first = earliest([end - MINUTE, cutoff ?? end, ...streamed]);
    first -= (edge - first) / 2;
  }
  const panels = [{first, last: Math.max(edge, first + 1)}];
  for (const from of [earliest(streamed), earliest(events)]) {
    const span = Math.max(end - from, 10) * 1.08;
    if (from <= end && span < (panels.at(-1).last - panels.at(-1).first) / 5) panels.push({first: end - span, last: end});
  }
  return panels;
}

function tickLabel(time, step) {
  const text = new Date(time).toISOString();
  if (step >= 7 * DAY) return text.slice(0, 10);
  if (time % DAY === 0) return new Date(time).toLocaleDateString("en", {month: "short", day: "numeric", timeZone: "UTC"});
  return text.slice(11, step >= MINUTE ? 16 : step >= SECOND ? 19 : 23);
}

class Panel {
  constructor({first, last}, width, isCloser) {
    Object.assign(this, {first, last, width, isCloser});
  }

  x(time) {
    const share = Math.min(1, Math.max(0, (time - this.first) / (this.last - this.first)));
    return MARGIN + share * (this.width - 2 * MARGIN);
  }

  shows(span) {
    return instant(span.end) >= this.first && startOf(span) <= this.last;
  }

  // With the value on it, if it is all in view and has room.
  box(span, className, y, height, title, value = "") {
    const x = this.x(startOf(span));
    const width = Math.max(2, this.x(instant(span.end)) - x);
    const text = printable(value);
    const isCut = startOf(span) < this.first && this.isCloser;
    const fits = text && !isCut && text.length * LETTER_WIDTH + 10 < width;
    return shape("g", {class: className},
      shape("title", {}, title),
      shape("rect", {x, y, width, height, rx: 3}),
      fits && shape("text", {x: x + width / 2, y: y + height / 2}, text));
  }

  lane(window, y, height) {
    const tileHeight = height - (window.events.length ? 22 : 8);
    const tiles = window.tiles.filter((tile) => this.shows(tile)).map((tile) =>
      this.box(tile, `tile ${tile.from}`, y + 4, tileHeight, `${spellBounds(tile, window.closed)}: ${tile.value}`, tile.value));
    const events = window.events.filter((event) => instant(event.time) >= this.first).map((event) =>
      shape("circle", {class: "event", cx: this.x(instant(event.time)), cy: y + height - 9, r: 4},
        shape("title", {}, spellTime(event.time), event.value && `: ${event.value}`)));
    const isBare = !window.tiles.length && !window.events.length;
    const title = `${spellBounds(window, window.closed)}: ${window.value}`;
    return [this.box(window, "window", y, height, title, isBare ? window.value : ""), tiles, events];
  }

  axis(y) {
    const most = (this.width - 2 * MARGIN) / 90;
    const step = TICK_STEPS.find((size) => (this.last - this.first) / size <= most) ?? TICK_STEPS.at(-1);
    const ticks = [];
    for (let time = Math.ceil(this.first / step) * step; time <= this.last; time += step) {
      const [x, label] = [this.x(time), tickLabel(time, step)];
      const half = (label.length * LETTER_WIDTH) / 2;
      ticks.push(shape("line", {x1: x, x2: x, y1: y, y2: y + 4}),
        shape("text", {x: Math.min(Math.max(x, half), this.width - half), y: y + 17}, label));
    }
    return shape("g", {class: "axis"}, shape("line", {x1: MARGIN, x2: this.width - MARGIN, y1: y, y2: y}), ticks);
  }

  // A line, with its name on whichever side has room.
  marker(className, name, time, top, bottom) {
    if (time === null || time < this.first || time > this.last) return null;
    const x = this.x(time);
    const width = name.length * LETTER_WIDTH;
    return shape("g", {class: `marker ${className}`},
      shape("line", {x1: x, x2: x, y1: name ? top : top + 15, y2: bottom}),
      shape("text", {x: x - 5 > width ? x - 5 : x + 5 + width, y: top + 10}, name));
  }

  markers(edge, cutoff, top, bottom) {
    const isCrowded = edge <= this.last && Math.abs(this.x(edge) - this.x(cutoff)) < 15 * LETTER_WIDTH;
    return [this.marker("edge", "leading edge", edge, top, bottom), this.marker("cutoff", isCrowded ? "" : "cutoff", cutoff, top, bottom)];
  }

  // Widens from this panel's place in a wider one, whose axis ends at `y`.
  funnel(wider, y) {
    const [left, right] = [wider.x(this.first), wider.x(this.last)];
    const corners = [[left, y - AXIS_HEIGHT], [right, y - AXIS_HEIGHT], [right, y],
      [this.width - MARGIN, y + FUNNEL_HEIGHT], [MARGIN, y + FUNNEL_HEIGHT], [left, y]];
    const x = Math.min(Math.max((left + right) / 2, 90), this.width - 90);
    return shape("g", {class: "funnel"}, shape("polygon", {points: corners.join(" ")}),
      shape("text", {x, y: y + FUNNEL_HEIGHT - 5}, `the last ${spellSpan(this.last - this.first)}`));
  }
}

export function drawWindows(feature, width) {
  const windows = feature.windows.slice(-MOST_LANES);
  const edge = instant(feature.leading_edge.time);
  const cutoff = feature.store?.cutoff ? instant(feature.store.cutoff) : null;
  const parts = [];
  let y = 0;
  let wider = null;
  for (const times of choosePanels(windows, edge, cutoff)) {
    const panel = new Panel(times, width, wider !== null);
    if (wider) {
      parts.unshift(panel.funnel(wider, y));
      y += FUNNEL_HEIGHT + 2;
    }
    const top = y;
    y += 18;
    for (const window of windows.filter((one) => panel.shows(one))) {
      const height = (windows.length > 1 ? 26 : 38) + (window.events.length ? 14 : 0);
      parts.push(panel.lane(window, y, height));
      y += height + 4;
    }
    y += 4;
    if (!wider && !windows[0].start) parts.push(shape("text", {class: "onward", x: MARGIN, y: top + 10}, "← all time"));
    parts.push(panel.axis(y), panel.markers(edge, cutoff, top, y));
    y += AXIS_HEIGHT;
    wider = panel;
  }
  return shape("svg", {viewBox: `0 0 ${width} ${y}`, role: "img", "aria-label": "The windows, tiles and events in time"}, parts);
}
