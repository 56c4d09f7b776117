// Text, times and elements. Everything enters the document through `element` or `shape`, and so only as text.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

// Control and invisible characters are spelt out, so that a value cannot hide or reorder what is around it.
export function printable(text) {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (letter) =>
    letter.length > 1 ? letter : "\\u" + letter.charCodeAt(0).toString(16).padStart(4, "0"));
}

// Children are nodes, text or lists of those. Any that is null or false is left out.
export function fill(node, ...children) {
  const present = children.flat(Infinity).filter((child) => child || child === 0);
  node.replaceChildren();
  for (const child of present) node.append(child instanceof Node ? child : printable(String(child)));
  return node;
}

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  return fill(node, children);
}

export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, children);
}

// As JSON.parse, but a value whose path `isUsers` stays its JSON text: a double would round large integers, and an
// object would reorder a map.
export function parseJson(text, isUsers) {
  const tokens = text.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]:,]|[^\s"{}[\]:,]+/g);
  let next = 0;
  function source() {
    const first = next;
    let depth = 0;
    do {
      const token = tokens[next++];
      depth += (token === "{" || token === "[") - (token === "}" || token === "]");
    } while (depth > 0);
    return tokens.slice(first, next).map((token) => (token === "," || token === ":" ? token + " " : token)).join("");
  }
  function value(path) {
    if (isUsers(path)) return source();
    const token = tokens[next++];
    if (token !== "{" && token !== "[") return JSON.parse(token);
    const members = token === "[" ? [] : Object.create(null);
    while (tokens[next] !== "}" && tokens[next] !== "]") {
      const name = token === "[" ? members.length : JSON.parse(tokens[(next += 2) - 2]);
      members[name] = value([...path, name]);
      if (tokens[next] === ",") next++;
    }
    next++;
    return members;
  }
  return value([]);
}

// In milliseconds, which is enough to draw by. Exact times are shown as the server wrote them.
export function instant(text) {
  return Date.parse(text.replace(/(\.\d{3})\d+/, "$1"));
}

export function spellTime(text) {
  return text.replace("T", " ").replace("Z", "");
}

// Roughly, in two units at most.
export function spellSpan(span) {
  const units = [[DAY, "d"], [HOUR, "h"], [MINUTE, "m"], [SECOND, "s"]];
  const index = units.findIndex(([size]) => span >= size);
  if (index < 0) return `${Math.max(0, Math.round(span))}ms`;
  const [[size, name], [smaller, smallerName] = []] = units.slice(index);
  const rest = Math.floor((span % size) / smaller);
  return `${Math.floor(span / size)}${name}` + (rest ? ` ${rest}${smallerName}` : "");
}

export function spellBounds({start, end}, closed) {
  const opening = closed === "left" && start ? "[" : "(";
  return `${opening}${start ? spellTime(start) : "the beginning"}, ${spellTime(end)}${closed === "left" ? ")" : "]"}`;
}

export function spellWindow({count, length, kind, hop, offset}) {
  const parts = [`${count ? `${count} × ` : ""}${length} ${kind}`, hop && `hop ${hop}`, offset && `offset ${offset}`];
  return parts.filter(Boolean).join(", ");
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
