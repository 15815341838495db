// When each device and link is busy. It is made of boxes and not drawn, so that its text keeps its size at any width.
// A row with more spans than this has boxes only for the longest, and draws the others as one shape.
const MAX_SPANS = 400;
const MAX_STRETCH = 64;

function showTimeline({ end, ticks, rows }) {
  const percent = (time) => `${(100 * time) / end}%`;
  const readout = html("p", { class: "faint", role: "status" }, "Point at a span to read it, and choose it to find it in the graph. A hatched span is a wait.");

  const span = (each) => {
    const text = `${each.name}: ${each.times}`;
    const read = () => (readout.textContent = text);
    const click = () => each.link && explorer.show(each.link);
    const style = `left: ${percent(each.start)}; width: ${percent(each.length)}`;
    const attributes = { class: each.is_wait ? "span wait" : "span", style, title: text, tabindex: -1, mouseenter: read, click };
    return html("button", attributes, html("span", {}, each.name, html("br"), each.times.split(",")[0]));
  };
  const track = ({ device, spans }) => {
    const longestFirst = spans.toSorted((a, b) => b.length - a.length);
    const rest = longestFirst.slice(MAX_SPANS).filter((each) => !each.is_wait);
    const d = rest.map(({ start, length }) => `M${start} 0h${length}v1H${start}z`).join("");
    const shape = rest.length > 0 && svg("svg", { viewBox: `0 0 ${end} 1`, preserveAspectRatio: "none" }, svg("path", { d }));
    return html("div", { class: "track", style: device == null ? "" : coloured(device) }, shape, longestFirst.slice(0, MAX_SPANS).map(span));
  };

  // The panel beside the graph tells a subgraph's times too, for those who do not point.
  for (const each of rows.flatMap((row) => row.spans)) {
    const group = explorer.graph.groups[each.link?.subgraph];
    if (group && each.is_wait) group.wait = `${each.name} (${each.times})`;
    else if (group) group.times = each.times;
  }

  const names = html("div", { class: "names" }, rows.map(({ name, busy }) => html("div", {}, html("b", {}, name), html("small", { class: "faint" }, busy))));
  const tracks = html("div", {}, rows.map(track), html("div", { class: "ticks faint" }, ticks.map((tick) => html("span", {}, tick))));
  const scroller = html("div", { class: "scroller" }, tracks);
  let stretch = 1;
  const scale = (factor) => {
    const middle = (scroller.scrollLeft + scroller.clientWidth / 2) / tracks.clientWidth;
    stretch = Math.min(Math.max(stretch * factor, 1), MAX_STRETCH);
    tracks.style.width = `${100 * stretch}%`;
    scroller.scrollLeft = middle * tracks.clientWidth - scroller.clientWidth / 2;
  };
  const tools = html("div", { class: "tools" }, button("Stretch", () => scale(2)), button("Shrink", () => scale(0.5)));
  return [tools, html("div", { class: "timeline" }, names, scroller), readout];
}
