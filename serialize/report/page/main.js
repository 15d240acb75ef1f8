// Joins the parts: what is drawn, selected and searched for.

const plan = JSON.parse(byId("plan").textContent);
const items = planItems(plan);
const viewport = new Viewport(byId("canvas"), byId("scene"));
const state = { vertices: [], bounds: null, selected: [], matches: [], matchIndex: 0 };

function select(selected) {
  state.selected = selected;
  for (const node of document.querySelectorAll(".selected")) node.classList.remove("selected");
  const vertex = selected[0]?.vertex;
  if (vertex) {
    for (const node of [vertex.node, ...vertex.edges]) node.classList.add("selected");
    viewport.reveal(vertex);
  }
  const contents = vertex ? details(plan, selected, select) : overview(plan, items, select);
  byId("panel").replaceChildren(element("div", {}, contents));
}

function showMatch(index) {
  const { length } = state.matches;
  state.matchIndex = length && (index + length) % length;
  byId("matches").textContent = length ? `${state.matchIndex + 1} of ${length}` : byId("search").value && "no match";
  if (length) select([state.matches[state.matchIndex]]);
}

function search() {
  const query = byId("search").value.trim().toLowerCase();
  state.matches = query ? items.filter((item) => itemMatches(item, query)) : [];
  const matching = new Set(state.matches.map((item) => item.vertex));
  for (const vertex of state.vertices) vertex.node.classList.toggle("match", matching.has(vertex));
  byId("scene").classList.toggle("searching", query !== "");
  showMatch(0);
}

function redraw() {
  state.vertices = buildVertices(items, byId("fold").checked);
  state.bounds = layOut(state.vertices);
  drawGraph(state.vertices);
  for (const { node, members } of state.vertices) {
    node.addEventListener("click", () => viewport.dragged || select(members));
    node.addEventListener("keydown", (event) => event.key === "Enter" && select(members));
  }
  if (items.length) viewport.open(state.bounds, state.vertices[0]);
  select(state.selected.slice(0, 1));
  search();
}

// The graph is drawn when it is first shown, since fitting it needs its size on the page.
function showView(view) {
  document.body.className = `shows-${view}`;
  for (const name of ["summary", "graph"]) byId(`show-${name}`).setAttribute("aria-pressed", name === view);
  if (view === "graph" && !state.bounds) redraw();
}

function showStep(index) {
  showView("graph");
  select([items[plan.inputs.length + index]]);
}

document.title = `${plan.model} \u2013 Restride`;
byId("model").textContent = plan.model;
byId("fold-label").hidden = buildVertices(items, true).length === items.length;
byId("fold").addEventListener("change", redraw);
byId("fit").addEventListener("click", () => viewport.fit(state.bounds));
byId("zoom-in").addEventListener("click", () => viewport.zoom(1.3));
byId("zoom-out").addEventListener("click", () => viewport.zoom(1 / 1.3));
byId("search").addEventListener("input", search);
byId("search").addEventListener("keydown", (event) => {
  if (event.key === "Enter") showMatch(state.matchIndex + (event.shiftKey ? -1 : 1));
});
for (const view of ["summary", "graph"]) byId(`show-${view}`).addEventListener("click", () => showView(view));
filled(byId("summary"), {}, summaryOf(plan, showStep));
showView("summary");
