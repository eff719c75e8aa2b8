// Building blocks. Nothing here or elsewhere parses markup: a string always becomes a text node.

const ROWS_PER_PAGE = 40;
const LONG_NAME = 100;

/** `el("td.number", {title: "…"}, child…)`. A child is text, a node, a list, or a promise of one of these. */
function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (name === "style") Object.entries(value).forEach((each) => element.style.setProperty(...each));
      else if (value !== false && value !== undefined)
        element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(fragment(children));
  return element;
}

function fragment(children) {
  const result = document.createDocumentFragment();
  for (const child of [children].flat(Infinity)) {
    if (child instanceof Promise) {
      const placeholder = result.appendChild(document.createTextNode("…"));
      busy(child.then((value) => placeholder.replaceWith(fragment(value))));
    } else if (child !== undefined && child !== null && child !== false) {
      result.append(child);
    }
  }
  return result;
}

function fill(element, ...children) {
  element.replaceChildren(fragment(children));
}

let pendingWork = 0;

/** The view is marked as busy until all such work is done, and shows any failure. */
async function busy(work) {
  const view = document.getElementById("view");
  pendingWork += 1;
  view.setAttribute("aria-busy", "true");
  try {
    await work;
  } catch (failure) {
    console.error(failure);
    view.prepend(el("p.failure", { role: "alert" }, `This view could not be drawn: ${failure}`));
  } finally {
    if (--pendingWork === 0) view.setAttribute("aria-busy", "false");
  }
}

// Numbers

const count = (number) => number.toLocaleString("en-US");
const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
const hex = (number) => `0x${number.toString(16)}`;
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const range = (first, last) => Array.from({ length: Math.max(last - first, 0) }, (_, index) => first + index);
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
const capitalized = (text) => text[0].toUpperCase() + text.slice(1);
const cut = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** A C++ name in fewer letters: its innermost arguments give way to `…`, as far as need be. */
function brief(name, length, longest = length) {
  if (name.length <= length) return name;
  const plain = name.replace(/\[abi:\w+\]/g, "").replace(/std::__(1|cxx11)::/g, "std::");
  const tokens =
    plain.match(/operator(?:<=>|<<?=?|>>?=?|->\*?|\(\))|\(anonymous namespace\)|->|\w+|[^]/gu) ?? [];
  let result = plain;
  for (let deepest = 3; deepest >= 0 && result.length > length; deepest--) {
    let depth = 0;
    result = "";
    for (const token of tokens) {
      if (token === ">" || token === ")") depth -= 1;
      if (depth <= deepest) result += token;
      else if (!result.endsWith("…")) result += "…";
      if (token === "<" || token === "(") depth += 1;
    }
    if (depth !== 0) return cut(name, longest);
  }
  return cut(result, longest);
}

/** An element for a name, or a promise of one, that has the whole name as its tooltip. */
function named(kind, attributes, name, length = LONG_NAME) {
  const element = el(kind, attributes);
  function shorten(text) {
    if (text.length > length) element.title = cut(text, 2000);
    return brief(text, length) || "(no name)";
  }
  fill(element, name instanceof Promise ? name.then(shorten) : shorten(name));
  return element;
}

function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(Math.abs(size) || 1) / 10), 4);
  const scaled = size / 1024 ** power;
  return power ? `${scaled.toFixed(Math.abs(scaled) < 100 ? 1 : 0)} ${"KMGT"[power - 1]}iB` : `${size} B`;
}

function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.1 ? "<0.1%" : `${share.toFixed(1)}%`;
}

/** The rows, below `length`, that pass a test. */
function rowsWhere(length, test) {
  const rows = [];
  for (let row = 0; row < length; row++) if (test(row)) rows.push(row);
  return rows;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

// Parts of a view

const code = (text) => el("code", text);
const nameCode = (name, length) => named("code", {}, name, length);
const note = (...children) => el("p.note", ...children);
const tag = (text, tone = "plain") => el(`span.tag.${tone}`, text);
const swatch = (color) => el("span.swatch", { style: { background: color } });
const size = (number) => el("span.unbroken", { title: plural(number, "byte") }, bytes(number));
const card = (title, ...children) => el("section.card", title && el("h3", title), ...children);
const joined = (items, separator) => items.flatMap((item, index) => (index ? [separator, item] : [item]));

/** `figures` are pairs of a value and what it is. */
function figures(...pairs) {
  return el(
    "dl.figures",
    pairs.filter(Boolean).map(([value, label]) => el("div", el("dt", label), el("dd", value))),
  );
}

/** Parts are `{size, color, title}`. The bar is full when they add up to `whole`. */
function bar(parts, whole) {
  const piece = ({ size, color, title }) =>
    el("span", { title, style: { width: `${(100 * size) / whole}%`, background: color } });
  return el("div.bar", { "aria-hidden": "true" }, parts.filter((each) => each.size > 0).map(piece));
}

/** Appends to `holder` a page of items at a time, and returns the button that asks for more. */
function paged(holder, items, render, step = ROWS_PER_PAGE) {
  let shown = 0;
  const button = el("button.more", { type: "button", onclick: () => more(true) });
  function more(isAsked) {
    const place = holder.children.length;
    holder.append(fragment(items.slice(shown, shown + step).map((item, at) => render(item, shown + at))));
    shown += step;
    step = Math.min(2 * step, 500);
    button.hidden = shown >= items.length;
    button.textContent = `Show more (${count(items.length - shown)} left)`;
    if (isAsked && button.hidden) holder.children[place].querySelector("a, button, summary")?.focus();
  }
  more(false);
  return button;
}

/** A heading is `"Text"` or `"Text|class"`, and the class goes to its cells too. */
function table(headings, items, cellsOf, step) {
  const columns = headings.map((each) => (typeof each === "string" ? each.split("|") : [each]));
  const cell = (name, index, ...content) =>
    el(columns[index][1] ? `${name}.${columns[index][1]}` : name, ...content);
  const head = el(
    "tr",
    columns.map(([text], index) => cell("th", index, { scope: "col" }, text)),
  );
  const body = el("tbody");
  const row = (item, at) =>
    el(
      "tr",
      cellsOf(item, at).map((content, index) => cell("td", index, [content])),
    );
  const more = paged(body, items, row, step);
  return el("div", el("div.scrolls", el("table", el("thead", head), body)), more);
}

/** Its contents are made when it is first opened. */
function disclosure(summary, contents, isOpen = false) {
  const details = el("details", { open: isOpen }, el("summary", summary));
  const make = () => details.children.length === 1 && details.append(fragment(contents()));
  if (isOpen) make();
  details.addEventListener("toggle", make);
  return details;
}

function checkbox(label, isChecked, onChange) {
  const box = el("input", { type: "checkbox", checked: isChecked, onchange: () => onChange(box.checked) });
  return el("label.choice", box, label);
}
