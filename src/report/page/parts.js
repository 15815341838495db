// Shows each part of the description in turn.
const PICTURES = {
  graph: (data) => (explorer = new Explorer(data)).element,
  ops: () => explorer.opTable(),
  timeline: showTimeline,
  curves: showCurves,
  layers: showLayers,
};

function showTitle({ text }) {
  if (document.querySelector("h1")) return html("h1", { class: "later" }, text);
  document.title = text;
  let isDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const toggle = () => {
    isDark = !isDark;
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  };
  return html("header", {}, html("h1", {}, text), button("Light / dark", toggle));
}

function showHeadline({ table }) {
  const [name, figure, proof] = table.rows[0].cells;
  const lead = html("div", {}, html("p", { class: "lead" }, `${figure} ${name}`), html("p", {}, proof));
  const rows = [{ ...table.rows[0], cells: ["this plan", figure] }, ...table.rows.slice(1)];
  return html("div", { class: "headline" }, lead, showTable({ ...table, rows }));
}

function showTablePart({ heading, table, if_empty }) {
  if (table.rows.length > (table.has_headings ? 1 : 0)) return section(heading, showTable(table));
  return if_empty && section(heading, remark(if_empty));
}

const PARTS = {
  title: showTitle,
  headline: showHeadline,
  table: showTablePart,
  paragraph: ({ text }) => html("p", { class: "paragraph" }, text),
  line: ({ text }) => html("p", {}, text),
  command: ({ text }) => html("pre", {}, text),
  notes: ({ notes }) => section("Notes", notes.map(remark)),
  detail: ({ heading, table, is_folded }) =>
    is_folded ? html("details", {}, html("summary", {}, heading), showTable(table)) : section(heading, showTable(table)),
  picture: ({ heading, picture, data }) => section(heading, PICTURES[picture](data)),
};

for (const part of JSON.parse(document.getElementById("data").textContent)) {
  fill(document.querySelector("main"), {}, [PARTS[part.kind](part)]);
}
