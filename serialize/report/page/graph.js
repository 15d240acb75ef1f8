// The report as items (inputs, steps and outputs), and the items as vertices, of which a folded one holds several.

const MIN_FOLDED_BRANCHES = 6;

function planItems(plan) {
  const boundary = (op, tensor, inputs, outputs) =>
    ({ op, name: tensor.name, role: "boundary", layout: tensor.layout, inputs, outputs, source_nodes: [] });
  const items = [
    ...plan.inputs.map((tensor) => boundary("Input", tensor, [], [tensor])),
    ...plan.steps,
    ...plan.outputs.map((tensor) => boundary("Output", tensor, [tensor], [])),
  ].map((item, id) => ({ ...item, id, notes: [], sources: new Map(), consumers: new Set() }));
  const stepItem = (step) => items[plan.inputs.length + step];
  for (const note of plan.notes) stepItem(note.step).notes.push(note);
  for (const item of items) {
    for (const tensor of item.inputs.filter((input) => !input.constant)) {
      const source = "step" in tensor ? stepItem(tensor.step) : items[tensor.input];
      item.sources.set(source, tensor);
      source.consumers.add(item);
    }
  }
  return items;
}

// A branch is a run of items that each have one source and at most one consumer.
function findBranches(items) {
  const only = (collection) => collection.keys().next().value;
  const isLink = (item) => item?.sources.size === 1 && item.consumers.size <= 1;
  return items.filter((item) => isLink(item) && !isLink(only(item.sources))).map((first) => {
    const links = [];
    let next = first;
    for (; isLink(next); next = only(next.consumers)) links.push(next);
    const kinds = links.map((link) => [link.op, link.role, link.kernel, link.layout]);
    return { links, signature: JSON.stringify([only(first.sources).id, next?.id, kinds]) };
  });
}

// The vertices come in an order in which each follows its sources.
function buildVertices(items, fold) {
  const leaders = new Map();
  for (const alike of fold ? grouped(findBranches(items), (branch) => branch.signature) : []) {
    if (alike.length < MIN_FOLDED_BRANCHES) continue;
    for (const branch of alike) branch.links.forEach((link, index) => leaders.set(link, alike[0].links[index]));
  }
  const vertices = grouped(items, (item) => leaders.get(item) ?? item).map((members) =>
    ({ members, sources: new Map(), consumers: [] }));
  for (const vertex of vertices) for (const item of vertex.members) item.vertex = vertex;
  for (const vertex of vertices) {
    for (const [source, tensor] of vertex.members[0].sources) vertex.sources.set(source.vertex, tensor);
    for (const source of vertex.sources.keys()) source.consumers.push(vertex);
  }
  return vertices;
}

function itemMatches(item, query) {
  const names = [...item.source_nodes, ...item.outputs].flatMap((part) => [part.name, part.op]);
  return [item.name, item.op, item.kernel, item.layout, item.role, ...names].some((text) =>
    text?.toLowerCase().includes(query));
}
