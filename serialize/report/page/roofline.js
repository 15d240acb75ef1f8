// The roofline plot: each step's speed against its operations for each byte, under the machine's limits. Both axes are
// logarithmic.

const PLOT = { width: 620, height: 340, left: 52, right: 12, top: 14, bottom: 42 };
const KIND_COLOURS = ["#2563eb", "#d97706", "#059669", "#9333ea", "#db2777", "#0891b2", "#65a30d", "#92400e"];

const kindColour = (rank) => KIND_COLOURS[rank] ?? "#94a3b8";

// From the decade below the values to the one above, but no more than six: the rest lie on the lower edge.
function logScale(values, from, to) {
  const high = Math.ceil(Math.log10(values.reduce((a, b) => Math.max(a, b))));
  const low = Math.max(high - 6, Math.min(high - 1, Math.floor(Math.log10(values.reduce((a, b) => Math.min(a, b))))));
  const scale = (value) => from + ((to - from) * (Math.max(low, Math.log10(value)) - low)) / (high - low);
  scale.ticks = Array.from({ length: high - low + 1 }, (_, index) => Number(`1e${low + index}`));
  return scale;
}

function roof(x, y, peak, name, bandwidth) {
  const start = Math.max(x.ticks[0], y.ticks[0] / bandwidth);
  const [x1, y1, x2, y2] = [x(start), y(start * bandwidth), x(peak / bandwidth), y(peak)];
  const angle = (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI;
  return [
    shape("line", { class: "roof", x1, y1, x2, y2 }),
    shape("text", { x: 4, y: -3, transform: `translate(${x1} ${y1}) rotate(${angle})` }, `${name} ${Math.round(bandwidth)} GB/s`),
  ];
}

function roofline(plan, showStep) {
  const { roofline: limits, kinds, measured, time_us: whole } = plan.breakdown;
  const peak = limits.peak_gflop_per_s;
  const points = limits.points.filter((point) => point.flops > 0 && point.time_us > 0)
    .map((point) => ({ ...point, intensity: point.flops / point.bytes, speed: point.flops / point.time_us / 1000 }))
    .sort((a, b) => b.time_us - a.time_us);
  if (!peak || !points.length) return null;
  const bandwidths = [["L2", limits.l2_gb_per_s], ["L3", limits.l3_gb_per_s], ["memory", limits.memory_gb_per_s]];
  const [right, bottom] = [PLOT.width - PLOT.right, PLOT.height - PLOT.bottom];
  const ridges = bandwidths.flatMap(([, bandwidth]) => [peak / bandwidth / 4, (2 * peak) / bandwidth]);
  const x = logScale([...points.map((point) => point.intensity), ...ridges], PLOT.left, right);
  const y = logScale([...points.map((point) => point.speed), 1.2 * peak, peak / 10], bottom, PLOT.top);
  const rankOfStep = new Map(kinds.flatMap((kind, rank) => kind.steps.map((step) => [step, rank])));
  const dot = (point) => {
    const rank = rankOfStep.get(point.step);
    const title = `${kinds[rank].name} ${plan.steps[point.step].name}\n${timeText(point.time_us)}, ${point.speed.toFixed(1)} GFLOP/s`;
    const r = 2 + 22 * Math.sqrt(point.time_us / whole);
    const node = shape("circle", { cx: x(point.intensity), cy: y(point.speed), r, fill: kindColour(rank) }, shape("title", {}, title));
    node.addEventListener("click", () => showStep(point.step));
    return node;
  };
  const plot = shape("svg", { id: "roofline", viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": "Roofline plot" },
    x.ticks.map((tick) => [shape("line", { x1: x(tick), x2: x(tick), y1: PLOT.top, y2: bottom }),
      shape("text", { x: x(tick), y: bottom + 15, "text-anchor": "middle" }, String(tick))]),
    y.ticks.map((tick) => [shape("line", { x1: PLOT.left, x2: right, y1: y(tick), y2: y(tick) }),
      shape("text", { x: PLOT.left - 6, y: y(tick) + 4, "text-anchor": "end" }, String(tick))]),
    shape("text", { x: (PLOT.left + right) / 2, y: PLOT.height - 6, "text-anchor": "middle" }, "operations per byte"),
    shape("text", { transform: `translate(12 ${bottom / 2}) rotate(-90)`, "text-anchor": "middle" }, "GFLOP/s"),
    bandwidths.map(([name, bandwidth]) => roof(x, y, peak, name, bandwidth)),
    shape("line", { class: "roof", x1: x(peak / limits.l2_gb_per_s), x2: right, y1: y(peak), y2: y(peak) }),
    shape("text", { x: right - 4, y: y(peak) - 5, "text-anchor": "end" }, `peak ${Math.round(peak)} GFLOP/s`),
    points.map(dot));
  return element("section", {}, element("h2", {}, measured ? "Roofline" : "Roofline, by estimate"), plot,
    element("p", { class: "faint" }, "A dot is a step: its area is its time, and its colour its kind. Under a slope it waits for " +
      "bytes, and under the flat line for arithmetic. Winograd and 8-bit kernels count the float32 operations that would " +
      "take as long as theirs. Steps without arithmetic are left out."));
}
