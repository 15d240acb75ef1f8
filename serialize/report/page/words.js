// Quantities as text, and elements. Names reach the page only as text nodes, never as markup.

function scaled(amount, units) {
  let unit = 0;
  for (; Math.abs(amount) >= 999.5 && unit + 1 < units.length; unit++) amount /= 1000;
  return `${Number(amount.toPrecision(3))} ${units[unit]}`;
}

const bytesText = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB", "TB"]);
const timeText = (microseconds) => scaled(microseconds, ["\u00b5s", "ms", "s"]);
const shareText = (part, whole) => `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
const shapeText = (tensor) => tensor.shape.join("\u00d7") || "scalar";
const total = (items, key) => items.reduce((sum, item) => sum + (item[key] ?? 0), 0);
const byId = (id) => document.getElementById(id);

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const element = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS(byId("canvas").namespaceURI, tag), attributes, children);
