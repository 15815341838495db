// Shows a table of a description. A long one starts with its first rows, and one whose rows have values can be sorted.
const FIRST_ROWS = 30;
const MORE_ROWS = 200;
// Only a longer text may take several lines.
const MAX_UNBROKEN = 36;

const inColumn = (pairs, column) => pairs?.find(([own]) => own === column)?.[1];
const sum = (parts) => parts.reduce((total, part) => total + part, 0);

class TableView {
  constructor(table) {
    this.table = table;
    this.headings = table.has_headings ? table.rows[0].cells : null;
    this.rows = table.rows.slice(table.has_headings ? 1 : 0);
    this.columns = [...table.alignment].map((_, column) => column).filter((column) => table.rows.some((row) => row.cells[column]));
    this.longestBar = this.rows.reduce((most, row) => Math.max(most, sum(row.bar ?? [])), 0);
    this.isSortable = this.rows.some((row) => row.values);
    this.shown = this.rows.length > 2 * FIRST_ROWS ? FIRST_ROWS : this.rows.length;
    this.order = null;
    this.element = html("div");
    this.draw();
  }

  draw() {
    const head = this.headings && html("tr", {}, this.columns.map((column) => this.heading(column)), this.longestBar > 0 && html("td"));
    const body = this.rows.slice(0, this.shown).map((row) => this.row(row));
    const left = this.rows.length - this.shown;
    const showMore = () => {
      this.shown += MORE_ROWS;
      this.draw();
    };
    this.element.replaceChildren();
    fill(this.element, {}, [
      html("div", { class: "scroller" }, html("table", {}, head && html("thead", {}, head), html("tbody", {}, body))),
      this.table.legend.length > 0 && legend(this.table.legend.map((name, part) => ({ name, part }))),
      left > 0 && html("p", {}, button(`Show more (${left} left)`, showMore)),
    ]);
  }

  alignment(column) {
    return this.table.alignment[column] === ">" ? "number" : "";
  }

  heading(column) {
    const text = this.headings[column] ?? "";
    if (!this.isSortable || !text) return html("th", { class: this.alignment(column) }, text);
    const direction = this.order?.column === column ? this.order.direction : "none";
    const sort = html("button", { class: "link", "data-column": column, click: () => this.sort(column) }, text);
    return html("th", { class: this.alignment(column), "aria-sort": direction }, sort);
  }

  row(row) {
    const cell = (column) => {
      const text = row.cells[column] ?? "";
      const classes = `${this.alignment(column)} ${text.length > MAX_UNBROKEN ? "long" : ""}`;
      return html("td", { class: classes }, linked(text, inColumn(row.links, column)));
    };
    const part = (length, index) => length > 0 && html("span", { class: `part${index}`, style: `width: ${(100 * length) / this.longestBar}%` });
    const bar = html("div", { class: "bar", style: row.device == null ? "" : coloured(row.device) }, (row.bar ?? []).map(part));
    return html("tr", {}, this.columns.map(cell), this.longestBar > 0 && html("td", { class: "bars" }, bar));
  }

  // Figures start with the largest, and names with the first.
  sort(column) {
    const hasValues = inColumn(this.rows[0].values, column) !== undefined;
    const isFirstTime = this.order?.column !== column;
    const descends = isFirstTime ? hasValues : this.order.direction === "ascending";
    this.order = { column, direction: descends ? "descending" : "ascending" };
    const collator = new Intl.Collator("en", { numeric: true });
    const compare = hasValues
      ? (a, b) => inColumn(a.values, column) - inColumn(b.values, column)
      : (a, b) => collator.compare(a.cells[column], b.cells[column]);
    this.rows.sort(descends ? (a, b) => compare(b, a) : compare);
    this.draw();
    this.element.querySelector(`[data-column="${column}"]`).focus({ preventScroll: true });
  }
}

const showTable = (table) => new TableView(table).element;
