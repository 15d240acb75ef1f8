// Vertices and edges as SVG.

const PADDING = 9;
const ruler = document.createElement("canvas").getContext("2d");
const { fontFamily } = getComputedStyle(document.body);

function textWidth(text, font) {
  ruler.font = `${font} ${fontFamily}`;
  return ruler.measureText(text).width;
}

// Names differ most at their ends, and titles at their starts.
function shortened(text, width, font, keepEnd) {
  const characters = [...text];
  const cut = (count) =>
    count >= characters.length ? text
    : keepEnd ? "\u2026" + characters.slice(-count).join("")
    : characters.slice(0, count).join("") + "\u2026";
  let count = Math.min(characters.length, Math.ceil((characters.length * width) / (textWidth(text, font) || 1)));
  while (count > 1 && textWidth(cut(count), font) > width) count--;
  return cut(count);
}

function itemTitle(item) {
  if (item.chain?.length > 1) return item.chain.join("+");
  const others = item.source_nodes.map((source) => source.op).filter((op) => op && op !== item.op);
  return item.role === "compute" && others.length < item.source_nodes.length
    ? [item.op, ...new Set(others)].join(" + ")
    : item.op;
}

function figureText(members) {
  const [item] = members;
  if (item.role === "view") return "view";
  if (item.time_us != null) return timeText(total(members, "time_us"));
  return item.role === "copy" ? bytesText(total(members, "bytes")) : "";
}

function drawVertex(vertex, longestTime) {
  const { members } = vertex;
  const [item] = members;
  const folded = members.length > 1;
  const inner = BOX.width - 2 * PADDING;
  const rx = item.role === "boundary" ? 16 : 6;
  const box = (offset) => shape("rect", { class: "box", x: offset, y: offset, ...BOX, rx });
  const line = (y, text, attributes) => shape("text", { x: PADDING, y, ...attributes }, text);
  const figure = figureText(members);
  const title = (folded ? `${members.length} \u00d7 ` : "") + itemTitle(item);
  const tensors = item.role === "boundary" ? [...item.inputs, ...item.outputs] : item.outputs;
  const result = tensors.length === 1 ? shapeText(tensors[0]) : `${tensors.length} outputs`;
  const detail = [!folded && result, item.executed && item.kernel].filter(Boolean).join(" \u00b7 ");
  const bar = longestTime && ((BOX.width - 12) * total(members, "time_us")) / longestTime;
  return shape("g",
    {
      class: `vertex ${item.layout} ${item.role}`,
      transform: `translate(${vertex.x - BOX.width / 2} ${vertex.y})`,
      tabindex: 0,
      role: "button",
    },
    shape("title", {}, `${title}\n${item.name}`),
    shape("rect", { class: "halo", x: -5, y: -5, width: BOX.width + 10, height: BOX.height + 10, rx: rx + 4 }),
    folded && [box(8), box(4)],
    box(0),
    line(17, shortened(title, inner - textWidth(figure, "600 10.5px") - 6, "600 12.5px", false), { class: "title" }),
    line(17, figure, { class: "figure", x: BOX.width - PADDING }),
    line(31, shortened(item.name + (folded ? " and others" : ""), inner, "10.5px", true), { class: "name" }),
    line(44, shortened(detail, inner, "10.5px", false), {}),
    bar && shape("rect", { class: "bar", x: 6, y: BOX.height - 4, width: bar, height: 3, rx: 1.5 }));
}

function curve(fromX, fromY, toX, toY) {
  const middle = (fromY + toY) / 2;
  return `M${fromX} ${fromY}C${fromX} ${middle} ${toX} ${middle} ${toX} ${toY}`;
}

function drawEdgesInto(vertex) {
  const carrier = (source) => (source.layer + 1 === vertex.layer ? source : source.trunk);
  const sources = [...vertex.sources.keys()].sort((a, b) => carrier(a).x - carrier(b).x);
  const pitch = Math.min(16, (BOX.width - 30) / sources.length);
  const gap = LAYER_PITCH - BOX.height;
  return sources.map((source, index) => {
    const { x } = carrier(source);
    const bottom = source.y + BOX.height;
    const trunk = carrier(source) === source ? "" : `${curve(source.x, bottom, x, bottom + gap)}V${vertex.y - gap}`;
    const port = vertex.x + (index - (sources.length - 1) / 2) * pitch;
    const edge = shape("path", {
      class: `edge ${vertex.sources.get(source).layout}`,
      d: trunk + curve(x, vertex.y - gap, port, vertex.y),
    });
    source.edges.push(edge);
    vertex.edges.push(edge);
    return edge;
  });
}

function drawGraph(vertices) {
  const longestTime = vertices.reduce((longest, vertex) => Math.max(longest, total(vertex.members, "time_us")), 0);
  for (const vertex of vertices) Object.assign(vertex, { edges: [], node: drawVertex(vertex, longestTime) });
  byId("scene").replaceChildren(
    shape("g", { class: "edges" }, vertices.map(drawEdgesInto)),
    shape("g", {}, vertices.map((vertex) => vertex.node)));
}
