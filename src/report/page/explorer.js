// The graph with its search, and the panel that says why the chosen op is where it is.
const HINT = "Open a subgraph and choose an op, to see why it is there and what it would cost elsewhere.";

class Explorer {
  constructor(data) {
    this.texts = data.texts;
    this.panel = html("aside", { "aria-live": "polite" }, remark(HINT));
    this.graph = new Graph(data, (box) => this.panel.replaceChildren(...this.details(box)));
    this.matches = [];
    // The match that is shown, if any is.
    this.place = null;
    this.status = html("span", { class: "faint", role: "status" });

    const label = "Find an op or a subgraph";
    const input = (event) => this.search(event.target.value);
    const keydown = (event) => event.key === "Enter" && this.step(event.shiftKey ? -1 : 1);
    const tools = html("div", { class: "tools" },
      html("input", { type: "search", placeholder: label, "aria-label": label, input, keydown }),
      button("Previous", () => this.step(-1)),
      button("Next", () => this.step(1)),
      this.status);
    const views = html("div", { class: "tools" },
      button("Open all", () => this.graph.openAll(true)),
      button("Fold all", () => this.graph.openAll(false)),
      button("Zoom in", () => this.graph.scale(1.25)),
      button("Zoom out", () => this.graph.scale(0.8)));
    this.element = html("div", { class: "explorer" }, tools, views, this.graph.element, this.panel);
  }

  search(text) {
    this.matches = this.graph.search(text);
    this.place = null;
    const count = this.matches.length;
    if (!count) this.panel.replaceChildren(remark(HINT));
    if (!text.trim()) this.status.textContent = "";
    else this.status.textContent = count ? `${count} ${count === 1 ? "match" : "matches"}; Enter shows the first` : "nothing matches";
  }

  step(by) {
    const count = this.matches.length;
    if (!count) return;
    this.place = this.place === null ? (by > 0 ? 0 : count - 1) : (this.place + by + count) % count;
    this.status.textContent = `${this.place + 1} of ${count}`;
    this.choose(this.matches[this.place]);
  }

  // Follows a link of a table or of the timeline.
  show({ op, subgraph }) {
    this.choose(op === undefined ? this.graph.groups[subgraph] : this.graph.ops[op]);
    this.graph.view.focus({ preventScroll: true });
  }

  choose(box) {
    this.graph.choose(box);
    const { top, bottom } = this.element.getBoundingClientRect();
    if (top < 0 || bottom > innerHeight) this.element.scrollIntoView();
  }

  details(box) {
    const name = (device) => this.graph.lanes[device].name;
    const onDevice = (device, ...lines) => html("div", { style: coloured(device) }, lines);
    const title = html("h3", {}, box.name);
    if (box.ops) {
      const about = `${name(box.device)}: ${plural(box.ops.length, "op")}, ${box.cost}${box.runs}`;
      return [title, onDevice(box.device, about, box.times && remark(`It takes ${box.times}.`), box.wait && remark(`Before it, the device ${box.wait}.`))];
    }
    const { device } = box.group;
    const placed = onDevice(device, html("b", {}, `${name(device)}: placed, ${box.cost}${box.kernel ? "" : " by itself"}`), box.kernel && remark(box.kernel));
    const elsewhere = ([other, ...numbers]) => {
      const [devices, own, reason, price, cause] = numbers.map((number) => this.texts[number]);
      return onDevice(other,
        html("b", {}, `${devices}: ${reason}`),
        own && html("p", {}, `The op by itself: ${own}`),
        price && html("p", {}, `If forced there, with all else placed anew: ${price}`),
        cause && remark(cause));
    };
    const makes = box.results.length ? `, makes ${box.results.join(", ")}` : "";
    return [title, remark(`${box.kind} in ${box.group.name}${makes}`), placed, ...box.elsewhere.map(elsewhere)];
  }

  // Every op, the dearest first.
  opTable() {
    const rows = this.graph.ops.map((op, index) => ({
      cells: [op.short, op.kind, this.graph.lanes[op.group.device].name, op.group.name, op.cost],
      links: [[0, { op: index }]],
      values: [[4, op.value]],
      bar: [op.value],
      device: op.group.device,
    }));
    rows.sort((a, b) => b.bar[0] - a.bar[0]);
    const headings = { cells: ["op", "kind", "device", "subgraph", "cost"] };
    const view = new TableView({ alignment: "<<<<>", has_headings: true, rows: [headings, ...rows], legend: [] });
    view.order = { column: 4, direction: "descending" };
    view.draw();
    return view.element;
  }
}
