// The graph: a lane for each device, with the subgraphs down the page in running order. Only what is in view is drawn.
const [OP_WIDTH, OP_HEIGHT, GAP, HEAD, COLUMNS] = [172, 36, 14, 44, 4];
const tail = (text, length) => (text.length > length ? "…" + text.slice(1 - length) : text);

class Graph {
  constructor(onChoose) {
    this.groups = data.subgraphs.map(([name, device, cost]) => ({ name, device, cost, ops: [], isOpen: false }));
    this.ops = data.ops.map(([name, kind, group, cost, elsewhere, kernel]) => {
      const op = { name, kind: data.texts[kind], group: this.groups[group], cost, elsewhere, kernel, inputs: [] };
      op.group.ops.push(op);
      return op;
    });
    data.edges.forEach(([from, to]) => this.ops[to].inputs.push(this.ops[from]));
    this.groups.forEach((group) => this.arrange(group));
    this.groups.forEach((group) => (group.isOpen = this.ops.length <= 24));
    Object.assign(this, { onChoose, zoom: 1, found: new Set(), canvas: svg("svg"), extent: html("div") });
    const label = "The graph. Up and down choose, right and left open and fold, plus and minus zoom.";
    const events = { scroll: () => this.draw(), keydown: (event) => this.press(event) };
    this.view = html("div", { class: "view", tabindex: 0, role: "application", "aria-label": label, ...events }, this.extent);
    this.extent.append(this.canvas);
    new ResizeObserver(() => this.layOut()).observe(this.view);
  }

  // Each op goes in the first row with room below those it reads, but not far above the latest.
  arrange(group) {
    const rows = [];
    const put = (op, row) => {
      while (rows[row]?.length >= COLUMNS) row += 1;
      op.row = row;
      (rows[row] ??= []).push(op);
    };
    for (const op of group.ops) {
      const above = op.inputs.filter((input) => input.group === group && input.row !== undefined);
      put(op, above.reduce((row, input) => Math.max(row, input.row + 1), Math.max(rows.length - 3, 0)));
    }
    group.rows = rows;
    group.columns = rows.reduce((most, row) => Math.max(most, row.length), 2);
  }

  layOut() {
    const [widths, lefts] = [data.devices.map(() => 0), []];
    for (const group of this.groups) {
      group.width = group.isOpen ? group.columns * (OP_WIDTH + GAP) + GAP : 230;
      widths[group.device] = Math.max(widths[group.device], group.width + 2 * GAP);
    }
    this.width = widths.reduce((left, width) => (lefts.push(left), left + width), 0);
    this.height = GAP;
    for (const group of this.groups) {
      const height = HEAD + (group.isOpen ? group.rows.length * (OP_HEIGHT + GAP) : 0);
      Object.assign(group, { x: lefts[group.device] + (widths[group.device] - group.width) / 2, y: this.height, height });
      group.rows.forEach((row, level) => row.forEach((op, column) => {
        const x = group.x + (group.width + GAP) / 2 + (column - row.length / 2) * (OP_WIDTH + GAP);
        Object.assign(op, { x, y: group.y + HEAD + level * (OP_HEIGHT + GAP), width: OP_WIDTH, height: OP_HEIGHT });
      }));
      this.height += height + 1.5 * GAP;
    }
    this.boxes = this.groups.flatMap((group) => (group.isOpen ? [group, ...group.rows.flat()] : [group]));
    this.extent.style = `width: max(100%, ${this.width * this.zoom}px); height: max(100%, ${this.height * this.zoom}px)`;
    this.draw();
  }

  draw() {
    const { view, zoom } = this;
    const [top, width, height] = [view.scrollTop / zoom, view.clientWidth / zoom, view.clientHeight / zoom];
    const left = width > this.width ? (this.width - width) / 2 : view.scrollLeft / zoom;
    fill(this.canvas, { viewBox: `${left} ${top} ${width} ${height}`, width: view.clientWidth, height: view.clientHeight }, []);
    const isInView = (box) => box.y < top + height && box.y + box.height > top;
    const [paths, shown] = [new Map(), (op) => (op.group.isOpen ? op : op.group)];
    for (const op of this.ops) {
      for (const input of op.inputs) {
        const [from, to] = [shown(input), shown(op)];
        if (from === to || !(isInView(from) || isInView(to)) || paths.size > 800) continue;
        const [x1, y1, x2, y2] = [from.x + from.width / 2, from.y + from.height, to.x + to.width / 2, to.y];
        const bow = x1 === x2 && y2 - y1 > 2 * GAP ? 0.75 * from.width : 0;
        paths.set(`M${x1} ${y1}C${x1 + bow} ${y1 + GAP} ${x2 + bow} ${y2 - GAP} ${x2} ${y2}`, input.group.device !== op.group.device);
      }
    }
    const edges = [...paths].map(([d, crosses]) => svg("path", { d, class: crosses ? "edge crossing" : "edge" }));
    const boxes = (wanted) => this.boxes.filter((box) => isInView(box) && wanted(box)).map((box) => this.box(box));
    const open = boxes((box) => box.isOpen);
    // An open subgraph lies under the edges, but its title has to stay legible.
    const titles = open.map((box) => svg("g", { class: "title", style: box.getAttribute("style") }, [...box.querySelectorAll("text")]));
    this.canvas.replaceChildren(...open, ...edges, ...titles, ...boxes((box) => !box.isOpen));
  }

  box(box) {
    const { x, y, width, height, ops } = box;
    const title = ops ? `${box.isOpen ? "▾" : "▸"} ${box.name}` : tail(box.name.split(";")[0], 22);
    const about = ops ? `${data.devices[box.device].name}, ${plural(ops.length, "op")}` : box.kind.replace(/^\w+\./, "").replace(/^(.{13}).{2,}/u, "$1…");
    const classes = `box ${ops ? "group" : "op"} ${this.found.has(box) ? "found" : ""} ${box === this.chosen ? "chosen" : ""}`;
    const click = () => (ops && (box.isOpen = !box.isOpen), this.choose(box, false));
    return svg("g", { class: classes, style: coloured((box.group ?? box).device), click },
      svg("rect", { x, y, width, height, rx: 6 }),
      svg("text", { x: x + 8, y: y + (ops ? 18 : 15), "font-weight": ops ? 600 : 400 }, title),
      svg("text", { x: x + 8, y: y + (ops ? 34 : 29), class: "faint" }, `${about}, ${box.cost}`));
  }

  choose(box, reveal = true) {
    this.chosen = box;
    if (box.group) box.group.isOpen = true;
    this.layOut();
    if (reveal || box.y * this.zoom < this.view.scrollTop) {
      this.view.scrollTo((box.x + box.width / 2) * this.zoom - this.view.clientWidth / 2, box.y * this.zoom - this.view.clientHeight / 3);
      this.draw();
    }
    this.onChoose(box);
  }

  scale(factor) {
    const [old, top] = [this.zoom, this.view.scrollTop];
    this.zoom = Math.min(Math.max(old * factor, 0.1), 3);
    this.layOut();
    this.view.scrollTop = (top * this.zoom) / old;
  }

  openAll(isOpen) {
    this.groups.forEach((group) => (group.isOpen = isOpen));
    this.layOut();
  }

  search(text) {
    const wanted = text.trim().toLowerCase();
    const ops = wanted ? this.ops.filter((op) => `${op.name} ${op.kind}`.toLowerCase().includes(wanted)) : [];
    this.found = new Set(ops.flatMap((op) => [op, op.group]));
    this.draw();
    return ops.sort((a, b) => (b.name === text) - (a.name === text));
  }

  press(event) {
    const [at, group] = [this.boxes.indexOf(this.chosen), this.chosen?.group ?? this.chosen];
    const step = (by) => this.boxes[at + by] && this.choose(this.boxes[at + by]);
    const open = (isOpen) => group && ((group.isOpen = isOpen), this.choose(group));
    const action = {
      ArrowDown: () => step(1), ArrowUp: () => step(-1), ArrowRight: () => open(true), ArrowLeft: () => open(false),
      Enter: () => open(!group?.isOpen), "+": () => this.scale(1.25), "-": () => this.scale(0.8),
    }[event.key];
    if (action && !event.ctrlKey && !event.metaKey) event.preventDefault(), action();
  }
}
