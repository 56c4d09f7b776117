// The page's state, and its talk with the server.

import {element, fill, instant, parseJson, SECOND, spellSpan, spellTime, spellWindow} from "./page_text.js";
import {showExplanation} from "./page_explanation.js";

const STATUS_PAUSE = 2 * SECOND;
const MOST_LISTED = 200;

const byId = (id) => document.getElementById(id);

let apiKey = "";
let services = [];
let asked = null;  // What was typed for the last lookup.
let chosen = null;  // A feature's name.
let lookups = 0;  // An answer to any but the last is dropped.

async function call(path, {body, isUsers = () => false} = {}) {
  const headers = apiKey ? {Authorization: `Bearer ${apiKey}`} : {};
  const response = await fetch(path, {method: body ? "POST" : "GET", headers, body, cache: "no-store"});
  if (response.ok) return parseJson(await response.text(), isUsers);
  const {message} = await response.json().catch(() => ({message: `HTTP ${response.status}`}));
  throw Object.assign(new Error(message), {status: response.status});
}

function tell(id, message) {
  fill(byId(id), message).hidden = !message;
}

// Sources

function sourceRow(source, now) {
  const cell = (time, absent, className = "") => {
    if (!time) return element("td", "quiet", absent);
    const age = now - instant(time);
    return element("td", className, age >= 0 ? `${spellSpan(age)} ago` : `in ${spellSpan(-age)}`,
      element("small", "", spellTime(time.replace(/\.\d+/, ""))));
  };
  const isOverdue = source.horizon && instant(source.horizon) < now;
  return element("tr", "",
    element("th", "", source.name, isOverdue && element("span", "badge", "compaction overdue")),
    cell(source.caught_up, "none"), cell(source.compacted_at, "never"), cell(source.cutoff, "none"),
    cell(source.horizon, "none", isOverdue ? "late" : ""));
}

async function followStatus() {
  try {
    if (!document.hidden) {
      const status = await call("v1/status");
      fill(byId("sources"), status.sources.map((source) => sourceRow(source, instant(status.at))));
      fill(byId("clock"), `${spellTime(status.at).slice(0, 19)} UTC`);
      tell("outage", "");
    }
  } catch (error) {
    tell("outage", `The status below is stale: ${error.message}`);
  }
  setTimeout(followStatus, STATUS_PAUSE);
}

// Features

const service = () => services[byId("service").selectedIndex];
const featureButtons = () => [...byId("features").querySelectorAll("button")];

function featureItem(feature) {
  const about = feature.window ? `${feature.operation} · ${spellWindow(feature.window)}` : "derived";
  const button = element("button", "",
    element("span", "name", feature.name), element("span", "value"), element("small", "", `${feature.type} · ${about}`));
  button.addEventListener("click", () => {
    chosen = feature.name;
    asked ? lookUp() : byId("lookup").requestSubmit();
  });
  return element("li", "", button);
}

function filterFeatures() {
  const wanted = byId("filter").value.toLowerCase();
  featureButtons().forEach((button, index) => {
    button.parentNode.hidden = !service().features[index].name.toLowerCase().includes(wanted);
  });
}

function showValues(answer) {
  const unavailable = new Set(answer?.unavailable.map((entry) => entry.feature));
  featureButtons().forEach((button, index) => {
    const {name} = service().features[index];
    const value = fill(button.querySelector(".value"), unavailable.has(name) ? "unavailable" : answer?.features[name][0]);
    value.classList.toggle("late", unavailable.has(name));
    button.setAttribute("aria-pressed", Boolean(answer) && name === chosen);
  });
}

function clearLookup() {
  showValues(null);
  fill(byId("explanation"), element("p", "hint quiet", "Look up a key to see the windows and tiles behind each value."));
}

function showService() {
  fill(byId("inputs"), service().inputs.map(({name, type}) => element("label", "",
    element("span", "", name, element("small", "", type)),
    Object.assign(element("input"), {autocomplete: "off", spellcheck: false}))));
  fill(byId("features"), service().features.map(featureItem));
  [asked, chosen] = [null, service().features[0].name];
  ++lookups;
  tell("mistake", "");
  filterFeatures();
  clearLookup();
}

// Lookups

// What was typed goes as text, for the server to read in the input's type. Only lists and structs are typed as JSON.
function inputAsJson({name, type}, text) {
  if (type === "varchar") return JSON.stringify(text);
  if (!text.trim()) return "null";
  if (!/^(struct|map)\(|]$/.test(type)) return JSON.stringify(text.trim());
  try {
    JSON.parse(text);
  } catch {
    throw new Error(`${name} must be JSON`);
  }
  return text;
}

function jsonObject(members) {
  return `{${members.map(([name, json]) => `${JSON.stringify(name)}: ${json}`).join(", ")}}`;
}

async function lookUp() {
  const own = ++lookups;
  const path = encodeURIComponent(service().name);
  try {
    const inputs = service().inputs.map((input, index) => [input.name, inputAsJson(input, asked.texts[index])]);
    const rows = jsonObject(inputs.map(([name, json]) => [name, `[${json}]`]));
    const answer = await call(`v1/features/${path}`, {
      body: jsonObject([["rows", rows], ["at", JSON.stringify(asked.at || null)]]),
      isUsers: (place) => place.length === 3 && place[0] === "features",
    });
    const explanation = await call(`v1/explain/${path}`, {
      body: jsonObject([["feature", JSON.stringify(chosen)], ["inputs", jsonObject(inputs)],
        ["at", JSON.stringify(answer.at)], ["limit", MOST_LISTED]]),
      isUsers: (place) => ["value", "bucket"].includes(place.at(-1)) || ["inputs", "key"].includes(place.at(-2)),
    });
    if (own !== lookups) return;
    tell("mistake", "");
    showValues(answer);
    fill(byId("explanation"), showExplanation(explanation));
  } catch (error) {
    if (own !== lookups) return;
    tell("mistake", error.message);
    asked = null;
    clearLookup();
  }
}

// Start

async function start() {
  try {
    ({services} = await call("v1/services"));
  } catch (error) {
    if (error.status !== 401 && !apiKey) {
      tell("outage", error.message);
      return setTimeout(start, STATUS_PAUSE);
    }
    byId("sign-in").hidden = false;
    tell("refusal", apiKey && error.message);
    return byId("api-key").focus();
  }
  byId("sign-in").hidden = true;
  document.querySelector("main").hidden = false;
  fill(byId("service"), services.map(({name}) => element("option", "", name)));
  showService();
  followStatus();
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  apiKey = byId("api-key").value.trim();
  start();
});
byId("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  asked = {texts: [...byId("inputs").querySelectorAll("input")].map((input) => input.value), at: byId("at").value.trim()};
  lookUp();
});
byId("service").addEventListener("change", showService);
byId("filter").addEventListener("input", filterFeatures);
start();
