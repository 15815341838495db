// Makes elements. Users' text only ever becomes a text node or the value of an attribute.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) node.append(child);
  }
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const COLOURS = 9;
const coloured = (index) => `--colour: var(--c${index % COLOURS});`;
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const remark = (text) => html("p", { class: "faint" }, text);
const button = (label, click) => html("button", { click }, label);
const section = (heading, ...children) => html("section", { "aria-label": heading }, html("h2", {}, heading), children);

function legend(entries) {
  const entry = ({ name, style = "", part = 0 }) => html("span", {}, html("i", { class: `part${part}`, style }), name);
  return html("p", { class: "legend faint" }, entries.map(entry));
}

// The explorer, once a page has one. Tables and the timeline lead to its boxes.
let explorer = null;

function linked(text, link) {
  if (!link || !text || !explorer) return text;
  return html("button", { class: "link", click: () => explorer.show(link) }, text);
}
