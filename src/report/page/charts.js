// The curve of a sweep, and the layers of a language model.
const CHART_HEIGHT = 280;
const MARGIN = { left: 66, right: 30, top: 10, bottom: 28 };
const DASHES = ["none", "8 4", "2 4"];

// It is drawn anew for each width, so that its labels keep their size.
function showCurves(data) {
  const chart = svg("svg", { class: "chart", height: CHART_HEIGHT, role: "img", "aria-label": "The cost over the range" });
  const holder = html("div", {}, chart);
  new ResizeObserver(() => {
    chart.replaceChildren();
    fill(chart, {}, drawCurves(data, holder.clientWidth));
  }).observe(holder);
  const key = legend(data.curves.map(({ name }, index) => ({ name, style: coloured(index) })));
  return [holder, key, remark("A ring is a break point, at which the best placement changes.")];
}

// The data has each place as a share of its axis.
function drawCurves({ across, up, curves }, width) {
  const bottom = CHART_HEIGHT - MARGIN.bottom;
  const x = (share) => MARGIN.left + share * (width - MARGIN.left - MARGIN.right);
  const y = (share) => bottom - share * (bottom - MARGIN.top);
  const isNarrow = width < 520;
  const acrossTick = (label, step) => {
    const at = x(step / (across.length - 1));
    const text = svg("text", { x: at, y: bottom + 18, "text-anchor": "middle", class: "faint" }, label);
    return [svg("path", { d: `M${at} ${MARGIN.top}V${bottom}`, class: "grid" }), !(isNarrow && step % 2) && text];
  };
  const upTick = (label, step) => {
    const at = y(step / (up.length - 1));
    const text = svg("text", { x: MARGIN.left - 6, y: at + 4, "text-anchor": "end", class: "faint" }, label);
    return [svg("path", { d: `M${x(0)} ${at}H${x(1)}`, class: "grid" }), text];
  };
  const hole = ({ from, to, label }, index) => [
    svg("rect", { x: x(from), y: MARGIN.top, width: Math.max(x(to) - x(from), 2), height: bottom - MARGIN.top, class: "hole", style: coloured(index) }),
    svg("text", { x: Math.min(x(from) + 6, width - 130), y: bottom - 8 - 18 * index }, label),
  ];
  const line = ({ points, breaks }, index) => {
    const step = ([along, cost], place) => (cost == null ? "" : `${points[place - 1]?.[1] == null ? "M" : "L"}${x(along)} ${y(cost)}`);
    return svg("g", { style: `${coloured(index)} stroke: var(--colour); stroke-width: 2` },
      svg("path", { d: points.map(step).join(""), fill: "none", "stroke-dasharray": DASHES[index % DASHES.length] }),
      breaks.map(([along, cost]) => svg("circle", { cx: x(along), cy: y(cost), r: 4, style: "fill: var(--paper)" })));
  };
  const holes = curves.map((curve, index) => curve.holes.map((each) => hole(each, index)));
  return [across.map(acrossTick), up.map(upTick), holes, curves.map(line)];
}

// A column for each layer, whose parts are as high as their weights and have the colours of their devices.
function showLayers({ devices, layers }) {
  const part = ({ name, device, bytes, size }) =>
    html("span", { style: `${coloured(device)} flex-grow: ${bytes}`, title: `${name}: ${size} on ${devices[device]}` });
  const column = ({ name, parts }) => {
    const holders = [...new Set(parts.map((each) => devices[each.device]))].join(" and ");
    return html("div", { role: "img", "aria-label": `${name}: on ${holders}` }, html("div", {}, parts.map(part)), html("small", {}, name));
  };
  const key = legend(devices.map((name, index) => ({ name, style: coloured(index) })));
  return [html("div", { class: "layers" }, layers.map(column)), key, remark("A column is a layer, shared out by the bytes of its weights.")];
}
