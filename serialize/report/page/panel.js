// The side panel: an overview of the plan, or the details of what is selected. `select` takes a list of items.

const SHOWN_ROWS = 12;

const facts = (pairs) =>
  element("dl", {}, pairs.filter(([, value]) => value).map(([key, value]) =>
    [element("dt", {}, key), element("dd", {}, value)]));

function row(left, right, onClick) {
  const cells = [element("span", {}, left), element("span", {}, right)];
  const node = element(onClick ? "button" : "div", { class: "row" }, cells);
  if (onClick) node.addEventListener("click", onClick);
  return node;
}

function section(title, things, rowOf) {
  if (!things.length) return null;
  const rest = things.slice(SHOWN_ROWS);
  const more = rest.length && row(`Show ${rest.length} more`, "", () => more.replaceWith(element("div", {}, rest.map(rowOf))));
  return [element("h3", {}, title), things.slice(0, SHOWN_ROWS).map(rowOf), more];
}

function someOf(names) {
  const distinct = [...new Set(names.filter(Boolean))];
  return distinct.slice(0, 3).join(", ") + (distinct.length > 3 ? ` and ${distinct.length - 3} more` : "");
}

function noteCard(notes) {
  const [note] = notes;
  const extra = total(notes, "alternative_cost_us");
  const verdict = note.alternative_cost_us === null ? ""
    : extra < 0 ? `: it would save ${timeText(-extra)}` : `: it would cost ${timeText(extra)} more`;
  return element("div", { class: note.is_copy ? "note copy" : "note" },
    element("strong", {}, (notes.length > 1 ? `${notes.length} \u00d7 ` : "") + note.choice),
    facts([
      ["because", note.reason],
      ["forced by", someOf(notes.map((each) => each.forced_by))],
      ["tensor", someOf(notes.map((each) => each.tensor))],
      [note.is_copy ? "moves" : "spares", bytesText(total(notes, "bytes"))],
      ["alternative", note.alternative && note.alternative + verdict],
      ["advice", note.advice],
    ]));
}

function tensorRow(tensor) {
  const place = tensor.constant ? "constant" : `${tensor.layout}, strides ${tensor.strides.join(", ")}`;
  return facts([[tensor.type, `${shapeText(tensor)}  ${tensor.name}\n${place}`]]);
}

function details(plan, items, select) {
  const [item] = items;
  const time = total(items, "time_us");
  const flops = total(items, "flops");
  const notes = grouped(items.flatMap((each) => each.notes), (note) =>
    JSON.stringify([note.choice, note.reason, note.alternative, note.advice, note.alternative_cost_us === null]));
  const back = element("button", { class: "back" }, "Overview");
  back.addEventListener("click", () => select([]));
  return [
    back,
    element("h2", {}, (items.length > 1 ? `${items.length} \u00d7 ` : "") + itemTitle(item)),
    facts([
      ["name", someOf(items.map((each) => each.name))],
      ["kernel", item.role === "view" ? "none: a view, which is not run" : item.kernel],
      ["layout", item.layout],
      ["time", time && `${timeText(time)} (${shareText(time, plan.summary.time_us)})`],
      ["speed", time && flops && `${(flops / time / 1000).toFixed(1)} GFLOP/s`],
      ["estimate", item.executed && `${timeText(total(items, "cost_us"))} on one core`],
    ]),
    section("Why", notes, noteCard),
    items.length > 1
      ? section("Folded here", items, (each) => row(each.name, "", () => select([each])))
      : [
          section("From the model", item.source_nodes, (source) => row(source.name, source.op)),
          section("Inputs", item.inputs, tensorRow),
          section("Outputs", item.outputs, tensorRow),
        ],
  ];
}

function overview(plan, items, select) {
  const { summary } = plan;
  const profiled = summary.time_us !== null;
  const ranked = (role, key) => items.filter(role).sort((a, b) => b[key] - a[key]);
  const link = (figure) => (item) => row(`${itemTitle(item)} ${item.name}`, figure(item), () => select([item]));
  const timeKey = profiled ? "time_us" : "cost_us";
  return [
    element("h2", {}, "Overview"),
    facts([
      ["processor", `${plan.cpu} (${plan.isa}, threads: ${plan.threads})`],
      ["machine profile", plan.machine],
      ["Restride", plan.version],
      ["steps", `${plan.steps.length}, of which ${summary.executed_steps} run`],
      ["time", profiled && timeText(summary.time_us)],
      ["Reorders", String(summary.reorders)],
      ["copied", `${bytesText(summary.copied_bytes)}, ${shareText(summary.copy_cost_us, summary.cost_us)} of the estimate`],
      ["spared", `${bytesText(summary.spared_bytes)} by views`],
      ["arena", bytesText(summary.arena_bytes)],
    ]),
    section("Copies", ranked((item) => item.role === "copy", "bytes"), link((item) => bytesText(item.bytes))),
    section(profiled ? "Slowest steps" : "Costliest steps, by estimate",
      ranked((item) => item.executed, timeKey), link((item) => timeText(item[timeKey]))),
  ];
}
