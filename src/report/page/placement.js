// The page of one placement.
const cost = (value) => showCost(value, data);

function headline() {
  const entries = [["this placement", data.cost], ...data.baselines];
  const most = Math.max(...entries.map(([, value]) => value ?? 0));
  const row = ([name, value], index) => value == null
    ? [name, "-", "", "has no legal form"]
    : [name, cost(value), data.cost ? `${(value / data.cost).toFixed(2)}×` : "", bar([value / most], index ? "" : "--colour: var(--ink)")];
  const lead = html("div", {}, html("p", { class: "lead" }, `${data.at_least ? "at least " : ""}${cost(data.cost)} ${data.objective}`), html("p", {}, data.proof));
  return html("div", { class: "columns", style: "margin-top: 12px" }, lead, table(["", ">cost", ">ratio", ""], entries.map(row)));
}

function details(box) {
  const onDevice = (device, ...lines) => html("div", { style: coloured(device) }, lines);
  if (box.ops) return [html("h3", {}, box.name), onDevice(box.device, `${data.devices[box.device].name}: ${plural(box.ops.length, "op")}, ${box.cost}`)];
  const verdict = (name, own, words) => html("b", {}, `${name}: ${words}${own ? `, ${own} by itself` : ""}`);
  const other = ([device, name, own, reason, price, detail]) =>
    onDevice(device, verdict(data.texts[name], own, data.texts[reason]), price && html("p", {}, `If forced, with all else placed anew: ${price}`), remark(data.texts[detail]));
  const placed = box.kernel ? [verdict(data.devices[box.group.device].name, null, `placed, ${box.cost}`), remark(box.kernel)] : [verdict(data.devices[box.group.device].name, box.cost, "placed")];
  return [html("h3", {}, box.name), remark(`${box.kind} in ${box.group.name}`), onDevice(box.group.device, ...placed), ...box.elsewhere.map(other)];
}

const aside = html("aside", { "aria-live": "polite" }, remark("Open a subgraph and choose an op, to see why it is there and what it would cost elsewhere."));
const graph = new Graph((box) => aside.replaceChildren(...details(box)));

function explorer() {
  let [matches, next] = [[], 0];
  const count = html("span", { class: "faint", role: "status" });
  const input = (event) => {
    [matches, next] = [graph.search(event.target.value), 0];
    count.textContent = event.target.value ? `${plural(matches.length, "op")}; Enter shows the next` : "";
  };
  const keydown = (event) => event.key === "Enter" && matches.length && graph.choose(matches[next++ % matches.length]);
  const button = (label, click) => html("button", { click }, label);
  const tools = html("div", { class: "tools" },
    html("input", { type: "search", placeholder: "Find an op", "aria-label": "Find an op", input, keydown }),
    button("Open all", () => graph.openAll(true)), button("Fold all", () => graph.openAll(false)),
    button("Zoom in", () => graph.scale(1.25)), button("Zoom out", () => graph.scale(0.8)), count);
  return section("Graph", tools, html("div", { class: "explorer" }, graph.view, aside));
}

function timeline() {
  const rows = [...new Set(data.timeline.map(([row]) => row))].sort((a, b) => (a ?? 99) - (b ?? 99));
  const end = data.timeline.reduce((most, [, start, length]) => Math.max(most, start + length), 0) || 1;
  const [x, height] = [(time) => 80 + (1070 * time) / end, 28 * rows.length];
  const lane = (row, level) => {
    const spans = data.timeline.filter((span) => span[0] === row);
    const d = spans.map(([, start, length]) => `M${x(start)} ${28 * level + 4}h${Math.max((1070 * length) / end - 0.5, spans.length > 200 ? 0.05 : 1)}v20H${x(start)}z`).join("");
    return [svg("text", { y: 28 * level + 18 }, data.devices[row]?.name ?? "transfers"), svg("path", { d, style: `${row == null ? "" : coloured(row)} fill: var(--colour, var(--faint))` })];
  };
  const tick = (share) => [
    svg("path", { d: `M${x(share * end)} 0v${height}`, class: "grid" }),
    svg("text", { x: x(share * end), y: height + 16, "text-anchor": "middle", class: "faint" }, showCost(share * end, { workload: data.workload })),
  ];
  const chart = svg("svg", { viewBox: `0 0 1190 ${height + 22}`, class: "chart", role: "img", "aria-label": "When each device is busy" }, [0, 0.25, 0.5, 0.75, 1].flatMap(tick), rows.flatMap(lane));
  return section(data.objective === "throughput" ? "Load of each stage" : "Timeline", chart);
}

function memory() {
  const most = Math.max(...data.devices.map(({ load }) => load.weights + load.cache + load.peak_activations));
  const row = ({ name, memory, load }, index) => [
    name, showBytes(load.weights), showBytes(load.cache), data.workload ? "-" : showBytes(load.peak_activations),
    memory == null ? "no limit" : showBytes(memory), bar([(load.weights + load.cache) / most, load.peak_activations / most], coloured(index)),
  ];
  return section("Memory", table(["device", ">weights", ">state", ">peak activations", ">room", ""], data.devices.map(row)));
}

function blockers() {
  const show = (each) => html("button", { click: () => (graph.choose(graph.ops.find((op) => op.name === each.first)), graph.view.focus()) }, each.op);
  const row = (each) => [each.op == null ? "all that it lacks" : show(each), each.device, each.ops, ...(each.saving == null ? ["not worked out", ""] : [cost(each.saving), `${((100 * each.saving) / data.cost).toFixed(1)}%`])];
  const list = table(["supporting", "on", ">ops", ">would save", ">"], data.blockers.map(row));
  return section("Blockers", data.blockers.length ? list : remark("Support for more kinds of op would save nothing."));
}

function transfers() {
  const size = (each) => (data.workload ? "-" : showBytes(each.bytes) + (each.times === 1 ? "" : ` × ${+each.times.toPrecision(3)}`));
  const row = (each) => [tail(each.tensor, 44), `${each.from} to ${each.to}`, size(each), cost(each.cost), `${tail(each.op, 44)} ${each.cause}`];
  const list = table(["tensor", "hop", ">size", ">cost", "cause"], data.transfers.map(row));
  return section("Largest transfers", data.transfers.length ? list : remark("No tensor crosses a link."));
}

start(data.title);
main.append(headline(), explorer(), timeline(), html("div", { class: "columns" }, memory(), blockers()), transfers());
if (data.notes.length) main.append(section("Notes", data.notes.map(remark)));
