// A layered layout, from top to bottom. All the long edges that leave one vertex share one straight trunk, which keeps
// densely connected networks legible. Vertices and trunks are both "blocks", with an x and a width.

const BOX = { width: 188, height: 52 };
const LAYER_PITCH = 84;
const RELAXATION_ROUNDS = 60;

const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;
const spacing = (left, right) => (left.width + right.width) / 2 + (left.width || right.width ? 18 : 8);

function median(numbers) {
  numbers.sort((a, b) => a - b);
  return (numbers[(numbers.length - 1) >> 1] + numbers[numbers.length >> 1]) / 2;
}

function assignLayers(vertices) {
  for (const vertex of vertices)
    vertex.layer = [...vertex.sources.keys()].reduce((layer, source) => Math.max(layer, source.layer + 1), 0);
  for (const vertex of vertices.filter((each) => !each.sources.size && each.consumers.length))
    vertex.layer = vertex.consumers.reduce((layer, consumer) => Math.min(layer, consumer.layer - 1), Infinity);
}

// Gives the blocks of each layer. A block is drawn towards those `above` and `below` it.
function makeBlocks(vertices) {
  const layers = [];
  const add = (block, layer) => (layers[layer] ??= []).push(block);
  const start = (width) => ({ width, x: null, above: [], below: [], right: new Set(), blockers: 0 });
  for (const vertex of vertices) add(Object.assign(vertex, start(BOX.width)), vertex.layer);
  for (const vertex of vertices) {
    for (const consumer of vertex.consumers.filter((each) => each.layer === vertex.layer + 1)) {
      consumer.above.push(vertex);
      vertex.below.push(consumer);
    }
    const end = vertex.consumers.reduce((layer, consumer) => Math.max(layer, consumer.layer), 0);
    if (end <= vertex.layer + 1) continue;
    vertex.trunk = { ...start(0), above: [vertex] };
    for (let layer = vertex.layer + 1; layer < end; layer++) add(vertex.trunk, layer);
  }
  return layers.filter(Boolean);
}

// Orders each layer by where its blocks come from, and returns all the blocks so that none is left of an earlier one.
function orderBlocks(layers) {
  for (const layer of layers) {
    for (const block of layer) block.x ??= block.above.length ? mean(block.above.map((each) => each.x)) : 1e9;
    layer.sort((a, b) => a.x - b.x || b.width - a.width);
    let x = 0;
    layer.forEach((block, index) => {
      const left = layer[index - 1];
      block.x = left ? (x += spacing(left, block)) : 0;
      if (left && !left.right.has(block)) {
        left.right.add(block);
        block.blockers++;
      }
    });
    const centre = mean(layer.filter((block) => block.width).map((block) => block.x)) || 0;
    for (const block of layer) block.x -= centre;
  }
  const order = [...new Set(layers.flat())].filter((block) => !block.blockers);
  for (const block of order) for (const next of block.right) if (--next.blockers === 0) order.push(next);
  return order;
}

// Pushing everything right keeps the spacing, and so does pushing everything left; therefore so does their mean.
function separate(order) {
  for (const block of order) block.high = block.low = block.x;
  for (const block of order)
    for (const next of block.right) next.high = Math.max(next.high, block.high + spacing(block, next));
  for (const block of [...order].reverse())
    for (const next of block.right) block.low = Math.min(block.low, next.low - spacing(block, next));
  for (const block of order) block.x = (block.low + block.high) / 2;
}

function layOut(vertices) {
  assignLayers(vertices);
  const layers = makeBlocks(vertices);
  const order = orderBlocks(layers);
  const downwards = [...new Set(layers.flat())];
  const upwards = [...downwards].reverse();
  for (let round = 0; round <= RELAXATION_ROUNDS; round++) {
    const [blocks, side] = round % 2 ? [upwards, "below"] : [downwards, "above"];
    for (const block of blocks) if (block[side].length) block.x = median(block[side].map((each) => each.x));
    separate(order);
  }
  for (const vertex of vertices) vertex.y = vertex.layer * LAYER_PITCH;
  return {
    left: order.reduce((left, block) => Math.min(left, block.x - block.width / 2), Infinity),
    right: order.reduce((right, block) => Math.max(right, block.x + block.width / 2), -Infinity),
    bottom: vertices.reduce((bottom, vertex) => Math.max(bottom, vertex.y + BOX.height), 0),
  };
}
