// An answer of POST /v1/explain, as elements.

import {counted, element, fill, spellBounds, spellTime, spellWindow} from "./page_text.js";
import {drawWindows, MOST_LANES} from "./page_drawing.js";

function facts(rows) {
  return element("dl", "", rows.filter(([, ...value]) => value[0]).map(([name, ...value]) =>
    [element("dt", "", name), element("dd", "", value)]));
}

function code(text) {
  return text && element("code", "", text);
}

function spellInputs(inputs) {
  return Object.entries(inputs).map(([name, value]) => `${name} = ${value}`).join(", ");
}

function aggregationFacts(feature) {
  const {leading_edge: edge, store} = feature;
  const by = feature.bucket_column && [" by ", code(feature.bucket_column)];
  return [
    ["Operation", feature.operation, " of ", code(feature.input_column) || "rows", by],
    ...feature.select.map(({name, sql}) => ["Select", code(`${name} = ${sql}`)]),
    ["Where", code(feature.where)],
    ["View", `${feature.view}, of source ${feature.source}`],
    ["Key", code(spellInputs(feature.key))],
    ["Leading edge", spellTime(edge.time), element("span", "quiet", ` · ${edge.reason}`)],
    ["Cutoff", store.cutoff && spellTime(store.cutoff)],
    ["Stored edges", store.edges.map(spellTime).join(", ")],
  ];
}

function legend() {
  const entries = [["window", "window"], ["compaction", "compacted tile"], ["stream", "stream tile"], ["event", "stream event"],
    ["cutoff", "cutoff"]];
  return element("ul", "legend", entries.map(([kind, name]) => element("li", "", element("i", `swatch ${kind}`), name)));
}

function partsTable(window) {
  const row = (kind, name, time, ...value) => element("tr", "",
    element("td", "", element("i", `swatch ${kind}`), name), element("td", "", time), element("td", "value", value));
  const more = (text) => element("tr", "", element("td"), element("td", "quiet", text), element("td"));
  const rows = [
    window.tiles.map((tile) => row(tile.from, tile.from === "stream" ? "stream tile" : "compacted tile",
      spellBounds(tile, window.closed), tile.unavailable ?? tile.value)),
    window.more_tiles > 0 && more(`and ${counted(window.more_tiles, "later tile")}, not drawn`),
    window.more_events > 0 && more(`and ${counted(window.more_events, "earlier event")}, not drawn`),
    window.events.map((event) =>
      row("event", "stream event", spellTime(event.time), event.value, event.bucket && ` in bucket ${event.bucket}`)),
  ];
  return element("div", "scrolls", element("table", "parts", element("tbody", "", rows)));
}

function windowDetails(window, feature) {
  const [tiles, events] = [window.tiles.length + window.more_tiles, window.events.length + window.more_events];
  const isFinished = feature.leading_edge.kind === "batch_only";
  const holds = isFinished ? "stored as a finished value" : `${counted(tiles, "tile")}, ${counted(events, "event")}`;
  const isSeries = feature.windows.length > 1;
  const heading = [
    element("strong", "", spellBounds(window, window.closed)),
    isSeries && !feature.unavailable && [" = ", code(window.value)],
    element("span", "about quiet", spellWindow(window), !feature.unavailable && ` · ${holds}`),
  ];
  if (tiles + events === 0) return element("div", "contents", element("p", "", heading));
  const details = element("details", "contents", element("summary", "", heading), partsTable(window));
  details.open = !isSeries;
  return details;
}

// It is drawn once it has a width, and again whenever that changes.
function figure(feature) {
  const canvas = element("div");
  let drawnWidth = 0;
  const observer = new ResizeObserver(() => requestAnimationFrame(() => {
    if (!canvas.isConnected) return observer.disconnect();
    if (canvas.clientWidth !== drawnWidth) fill(canvas, drawWindows(feature, (drawnWidth = canvas.clientWidth)));
  }));
  observer.observe(canvas);
  const undrawn = feature.windows.length - MOST_LANES;
  return element("figure", "", canvas, element("figcaption", "quiet", legend(),
    undrawn > 0 && `The ${counted(undrawn, "oldest window")} of the series are not drawn.`));
}

function featureArticle(feature, firstFacts) {
  return element("article", "",
    element("h3", "", feature.feature, element("small", "", feature.type)),
    feature.unavailable
      ? element("p", "problem", `Unavailable: ${feature.unavailable}`)
      : element("p", "result", feature.value),
    facts([...firstFacts, ...(feature.windows ? aggregationFacts(feature) : [["Derived as", code(feature.sql)]])]),
    feature.windows && [figure(feature), feature.windows.map((window) => windowDetails(window, feature))]);
}

export function showExplanation(explanation) {
  const inputs = explanation.windows ? [] : [["Inputs", code(spellInputs(explanation.inputs))]];
  return [
    featureArticle(explanation, [["At", spellTime(explanation.at)], ...inputs]),
    explanation.uses.map((used) => [element("h2", "uses", "It uses"), featureArticle(used, [])]),
  ];
}
