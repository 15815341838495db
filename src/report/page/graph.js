// The graph: a lane for each device, with the subgraphs down the page in running order. It is laid out anew for each
// width and zoom, so it always fits from side to side. Only what is in view is drawn.
const OP_WIDTH = 150;
const OP_HEIGHT = 36;
const GAP = 14;
const HEAD = 44;
const MAX_COLUMNS = 4;
const FOLDED_WIDTH = 240;
const MAX_EDGES = 800;
// A graph of up to so many ops starts open.
const FEW_OPS = 24;

const tail = (text, length) => ([...text].length > length ? "…" + [...text].slice(1 - length).join("") : text);

class Graph {
  constructor(data, onChoose) {
    this.lanes = data.lanes;
    this.groups = data.subgraphs.map((subgraph) => ({ ...subgraph, ops: [], isOpen: data.ops.length <= FEW_OPS }));
    this.ops = data.ops.map(([name, short, kind, group, value, cost, elsewhere, kernel, results]) => {
      const op = { name, short: short ?? name, kind: data.texts[kind], value, cost: data.texts[cost], elsewhere, kernel, results, inputs: [] };
      op.group = this.groups[group];
      op.group.ops.push(op);
      return op;
    });
    for (const [from, to] of data.edges) this.ops[to].inputs.push(this.ops[from]);
    this.used = [...new Set(this.groups.map((group) => group.device))].sort((a, b) => a - b);
    this.onChoose = onChoose;
    this.zoom = 1;
    this.found = new Set();
    this.boxes = [];

    this.canvas = svg("svg");
    this.extent = html("div", {}, this.canvas);
    const label = "The graph. Up and down choose, right and left open and fold, plus and minus zoom.";
    const events = { scroll: () => this.draw(), keydown: (event) => this.press(event) };
    this.view = html("div", { class: "view", tabindex: 0, role: "application", "aria-label": label, ...events }, this.extent);
    const heading = (device) => {
      const { name, about } = this.lanes[device];
      return html("div", { style: coloured(device) }, html("b", {}, name), about && html("small", {}, about));
    };
    this.headings = html("div", { class: "lanes" }, this.used.map(heading));
    this.element = html("div", { class: "graph" }, this.headings, this.view);
    new ResizeObserver(() => this.change(() => {})).observe(this.view);
  }

  // Each op goes in the first row with room below those it reads, but not far above the latest.
  arrange(group, columns) {
    group.rows = [];
    group.arrangedFor = columns;
    for (const op of group.ops) op.row = -1;
    for (const op of group.ops) {
      let row = Math.max(group.rows.length - 3, 0);
      for (const input of op.inputs) {
        if (input.group === group) row = Math.max(row, input.row + 1);
      }
      while (group.rows[row]?.length >= columns) row += 1;
      op.row = row;
      (group.rows[row] ??= []).push(op);
    }
  }

  layOut() {
    this.width = this.view.clientWidth / this.zoom;
    this.laneWidth = this.width / Math.max(this.used.length, 1);
    const columns = Math.min(Math.max(Math.floor((this.width - 2 * GAP) / (OP_WIDTH + GAP)), 1), MAX_COLUMNS);
    let y = GAP;
    for (const group of this.groups) {
      let width = Math.min(FOLDED_WIDTH, this.width - GAP);
      let height = HEAD;
      if (group.isOpen) {
        if (group.arrangedFor !== columns) this.arrange(group, columns);
        const widest = group.rows.reduce((most, row) => Math.max(most, row.length), 1);
        width = Math.max(width, widest * (OP_WIDTH + GAP) + GAP);
        height += group.rows.length * (OP_HEIGHT + GAP);
      }
      // A box that is wider than its lane stays as near to it as the sides allow.
      const middle = (this.used.indexOf(group.device) + 0.5) * this.laneWidth;
      const x = Math.max(Math.min(middle - width / 2, this.width - width - GAP / 2), GAP / 2);
      Object.assign(group, { x, y, width, height });
      if (group.isOpen) this.layOutOps(group);
      y += height + 1.5 * GAP;
    }
    this.boxes = this.groups.flatMap((group) => (group.isOpen ? [group, ...group.rows.flat()] : [group]));
    this.extent.style.height = `max(100%, ${y * this.zoom}px)`;
    this.headings.style.width = `${this.view.clientWidth}px`;
  }

  layOutOps(group) {
    for (const [level, row] of group.rows.entries()) {
      for (const [column, op] of row.entries()) {
        const x = group.x + (group.width + GAP) / 2 + (column - row.length / 2) * (OP_WIDTH + GAP);
        Object.assign(op, { x, y: group.y + HEAD + level * (OP_HEIGHT + GAP), width: OP_WIDTH, height: OP_HEIGHT });
      }
    }
  }

  // The box that stands for an op: its own, or that of its folded subgraph.
  shown(box) {
    return box.group && !box.group.isOpen ? box.group : box;
  }

  isInView(box) {
    const top = this.view.scrollTop / this.zoom;
    return box.y < top + this.view.clientHeight / this.zoom && box.y + box.height > top;
  }

  // Makes a change to the layout, and keeps the chosen box where it is, or else the first one in view.
  change(edit) {
    const top = this.view.scrollTop / this.zoom;
    const chosen = this.chosen && this.shown(this.chosen);
    const anchor = chosen && chosen.y >= top && this.isInView(chosen) ? chosen : this.boxes.find((box) => box.y >= top);
    const offset = anchor ? (anchor.y - top) * this.zoom : 0;
    edit();
    this.layOut();
    if (anchor) this.view.scrollTop = this.shown(anchor).y * this.zoom - offset;
    this.draw();
  }

  draw() {
    const { view, zoom } = this;
    const top = view.scrollTop / zoom;
    const height = view.clientHeight / zoom;
    fill(this.canvas, { viewBox: `0 ${top} ${this.width} ${height}`, width: view.clientWidth, height: view.clientHeight }, []);
    const lanes = this.used.map((device, place) =>
      svg("rect", { class: "lane", style: coloured(device), x: place * this.laneWidth, y: top, width: this.laneWidth, height }));
    const inView = this.boxes.filter((box) => this.isInView(box));
    const open = inView.filter((box) => box.isOpen).map((box) => this.box(box));
    const others = inView.filter((box) => !box.isOpen).map((box) => this.box(box));
    // An open subgraph lies under the edges, but its title has to stay legible.
    const titles = open.map((box) => svg("g", { class: "title", style: box.getAttribute("style") }, [...box.querySelectorAll("text")]));
    this.canvas.replaceChildren(...lanes, ...open, ...this.edges(), ...titles, ...others);
  }

  edges() {
    const paths = new Map();
    for (const op of this.ops) {
      for (const input of op.inputs) {
        const from = this.shown(input);
        const to = this.shown(op);
        if (from === to || paths.size > MAX_EDGES || !(this.isInView(from) || this.isInView(to))) continue;
        const [x1, y1] = [from.x + from.width / 2, from.y + from.height];
        const [x2, y2] = [to.x + to.width / 2, to.y];
        // An edge that would run straight through the boxes between its ends bows out.
        const bow = x1 === x2 && y2 - y1 > 2 * GAP ? 0.75 * from.width : 0;
        paths.set(`M${x1} ${y1}C${x1 + bow} ${y1 + GAP} ${x2 + bow} ${y2 - GAP} ${x2} ${y2}`, input.group.device !== op.group.device);
      }
    }
    return [...paths].map(([d, crosses]) => svg("path", { d, class: crosses ? "edge crossing" : "edge" }));
  }

  box(box) {
    const { x, y, width, height, ops } = box;
    const title = ops ? `${box.isOpen ? "▾" : "▸"} ${tail(box.name, 28)}` : tail(box.short, 20);
    const about = ops
      ? `${this.lanes[box.device].name}, ${plural(ops.length, "op")}, ${box.cost}${box.runs}`
      : `${box.kind.replace(/^\w+\./, "").replace(/^(.{10}).{2,}/u, "$1…")}, ${box.cost}`;
    const classes = ["box", ops ? "group" : "op", this.found.has(box) && "found", box === this.chosen && "chosen"];
    const click = () => {
      this.chosen = box;
      this.change(() => ops && (box.isOpen = !box.isOpen));
      if (!this.isInView(box)) this.reveal(box);
      this.onChoose(box);
    };
    return svg("g", { class: classes.filter(Boolean).join(" "), style: coloured((box.group ?? box).device), click },
      svg("rect", { x, y, width, height, rx: 6 }),
      svg("text", { x: x + 8, y: y + (ops ? 18 : 15), "font-weight": ops ? 600 : 400 }, title),
      svg("text", { x: x + 8, y: y + (ops ? 34 : 29), class: "faint" }, about));
  }

  reveal(box) {
    this.view.scrollTop = box.y * this.zoom - this.view.clientHeight / 3;
    this.draw();
  }

  choose(box) {
    this.chosen = box;
    if (box.group) box.group.isOpen = true;
    this.layOut();
    this.reveal(box);
    this.onChoose(box);
  }

  // It goes in no further than to where one op fills the width.
  scale(factor) {
    const most = Math.max(this.view.clientWidth / (OP_WIDTH + 3 * GAP), 1);
    this.change(() => (this.zoom = Math.min(Math.max(this.zoom * factor, 0.2), most, 3)));
  }

  openAll(isOpen) {
    this.change(() => this.groups.forEach((group) => (group.isOpen = isOpen)));
  }

  // Marks and gives the subgraphs and ops that a text is part of. One with just that name comes first.
  search(text) {
    // Tables and boxes show a long name by its end.
    const wanted = text.trim().replace(/^(\.\.\.|…)/, "").toLowerCase();
    const isMatch = (box) => wanted && [box.name, box.kind, ...(box.results ?? [])].join(" ").toLowerCase().includes(wanted);
    const isExact = (box) => [box.name, box.short, ...(box.results ?? [])].includes(text.trim());
    const matches = [...this.groups, ...this.ops].filter(isMatch);
    this.found = new Set(matches.flatMap((box) => [box, box.group ?? box]));
    if (!matches.length) this.chosen = null;
    this.draw();
    return matches.sort((a, b) => isExact(b) - isExact(a));
  }

  press(event) {
    const place = this.boxes.indexOf(this.chosen);
    const group = this.chosen?.group ?? this.chosen;
    const step = (by) => this.boxes[place + by] && this.choose(this.boxes[place + by]);
    const open = (isOpen) => {
      if (!group) return;
      group.isOpen = isOpen;
      this.choose(group);
    };
    const actions = {
      ArrowDown: () => step(1),
      ArrowUp: () => step(-1),
      ArrowRight: () => open(true),
      ArrowLeft: () => open(false),
      Enter: () => open(!group?.isOpen),
      "+": () => this.scale(1.25),
      "-": () => this.scale(0.8),
    };
    if (actions[event.key] && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      actions[event.key]();
    }
  }
}
