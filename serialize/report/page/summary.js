// The summary: where the time goes, and what to do about it. `showStep` takes a step's index.

const SHOWN_GROUPS = 8;

const roughShare = (part, whole) => `${Math.round(whole > 0 ? (100 * part) / whole : 0)}%`;
const shellWord = (word) => (/^[\w=./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function groupTable(plan, heading, groups, colourOf, showStep) {
  const whole = plan.breakdown.time_us;
  const timeOf = (index) => plan.steps[index].time_us ?? plan.steps[index].cost_us;
  const groupRow = (group, rank) => {
    const name = element("button", { title: "Show its slowest step in the graph" }, group.name);
    name.addEventListener("click", () => showStep(group.steps.reduce((a, b) => (timeOf(b) > timeOf(a) ? b : a))));
    const bar = element("span", { class: "share", style: `width: ${roughShare(group.time_us, whole)}; background: ${colourOf(rank)}` });
    const cells = [String(group.steps.length), timeText(group.time_us), roughShare(group.time_us, whole),
      group.limited_by ? roughShare(group.limit_us, group.time_us) : "\u2013", group.limited_by];
    return element("tr", {}, element("td", {}, name, bar), cells.map((cell) => element("td", {}, cell)));
  };
  const rows = groups.map(groupRow);
  const rest = rows.splice(SHOWN_GROUPS + (rows.length === SHOWN_GROUPS + 1));
  if (rest.length) {
    const time = total(groups.slice(rows.length), "time_us");
    const button = element("button", { class: "more" }, `Show ${rest.length} others`);
    const cells = [button, "", timeText(time), roughShare(time, whole), "", ""];
    const more = element("tr", {}, cells.map((cell) => element("td", {}, cell)));
    button.addEventListener("click", () => {
      for (const hidden of rest) more.before(hidden);
      more.remove();
    });
    rows.push(more);
  }
  const titles = [heading, "steps", "time", "share", "of limit", "limited by"];
  return element("table", {}, element("tr", {}, titles.map((title) => element("th", {}, title))), rows);
}

function actionCard(action) {
  const saving = `${timeText(action.saving_us)} (${roughShare(action.saving_us, action.baseline_us)})`;
  const of = action.per === "start" ? "loading" : "an inference";
  return element("li", { class: "action" },
    element("strong", {}, action.title),
    element("span", { class: "saving" }, `saves ${action.measured ? "" : "an estimated "}${saving} of ${of}`),
    element("p", {}, action.detail),
    action.arguments.length && element("code", {}, action.arguments.map(shellWord).join(" ")),
    action.nodes.length && element("p", {}, `Nodes: ${someOf(action.nodes)}`));
}

function advice(plan) {
  if (!plan.actions) return null;
  const verdict = plan.actions.length ? "Restride knows of no way to make an inference faster, but the model can start sooner."
    : "Nothing is left: no option or edit that Restride knows of makes an inference faster.";
  return element("section", {},
    element("h2", {}, "What to do"),
    !plan.actions.some((action) => action.per === "inference") && element("p", {}, verdict),
    element("ol", {}, plan.actions.map(actionCard)),
    plan.not_tried.map((failure) => element("p", {}, `Not tried: ${failure}`)));
}

function summaryOf(plan, showStep) {
  const { measured, time_us: time, limit_us: limit, blocks, kinds } = plan.breakdown;
  const inputs = someOf(plan.inputs.map((input) => `${input.name} ${shapeText(input)}`));
  const headline = measured ? `An inference takes ${timeText(time)}, with each step timed alone.`
    : `An inference takes an estimated ${timeText(time)} (--profile measures it).`;
  const atLimit = limit && ` At the limit of this machine's arithmetic and memory, the same steps would take ${timeText(limit)}.`;
  return [
    element("section", {},
      element("h2", {}, "Where the time goes"),
      element("p", {}, headline, atLimit),
      element("p", { class: "faint" }, `${plan.cpu} (${plan.isa}, threads: ${plan.threads})`, inputs && `; ${inputs}`),
      groupTable(plan, "block", blocks, () => "#94a3b8", showStep),
      groupTable(plan, "kind of step", kinds, kindColour, showStep)),
    element("div", {}, advice(plan), roofline(plan, showStep)),
  ];
}
