// Charts, which Plotly draws.

const TILE_LIMIT = 120; // children of the root; the rest share one tile
const INNER_TILE_LIMIT = 700; // grandchildren in all
const SMALLEST_INNER_SHARE = 1 / 1800;

/** Plotly reads tags and entities in labels and tooltips, `%{…}` in some, and `$…$` as TeX. */
const chartText = (text) => text.replace(/[&<>%$]/g, (letter) => `&#${letter.charCodeAt(0)};`);

/** Plotly takes no CSS variables. */
function resolved(color) {
  const variable = /^var\((.*)\)$/.exec(color);
  return variable ? getComputedStyle(document.documentElement).getPropertyValue(variable[1]).trim() : color;
}

/** Chart text, in lines. */
function wrapped(text, width, lines) {
  const parts = cut(text, width * lines).match(new RegExp(`.{1,${width}}`, "gu")) ?? [];
  return parts.map(chartText).join("<br>");
}

/** An element that gets its chart once it is in the page. `describe(element)` gives the trace. */
function chart(kind, label, describe, listeners = {}) {
  const element = el(`div.chart.${kind}`, { role: "img", "aria-label": label });
  element.draw = async () => {
    const family = getComputedStyle(document.body).fontFamily;
    const layout = {
      margin: { l: 0, r: 0, t: kind === "treemap" ? 0 : 8, b: kind === "treemap" ? 0 : 8 },
      paper_bgcolor: "rgba(0,0,0,0)",
      font: { family, size: 13, color: resolved("var(--text)") },
      hoverlabel: {
        align: "left",
        bgcolor: resolved("var(--card)"),
        bordercolor: resolved("var(--muted)"),
        font: { family, size: 13, color: resolved("var(--text)") },
      },
    };
    const trace = await describe(element);
    if (!element.isConnected) return;
    await Plotly.newPlot(element, [trace], layout, { displayModeBar: false, responsive: true });
    for (const [event, listener] of Object.entries(listeners)) element.on(event, listener);
  };
  return element;
}

function drawCharts(holder) {
  return Promise.all([...holder.querySelectorAll(".chart")].map((each) => each.draw()));
}

function releaseCharts(holder) {
  holder.querySelectorAll(".chart").forEach((each) => Plotly.purge(each));
}

/** The largest items, and then one that stands for the others. */
function largest(items, limit, smallest, href) {
  const sorted = items.filter((each) => each.size > 0).sort((a, b) => b.size - a.size);
  const kept = sorted.slice(0, limit).filter((each) => each.size >= smallest);
  const rest = sorted.slice(kept.length);
  if (rest.length < 2) return sorted;
  const total = sum(rest.map((each) => each.size));
  return [...kept, { name: () => `${count(rest.length)} smaller`, size: total, color: "var(--rest)", href }];
}

/**
 * Two levels of a tree. An item is `{name(), size, color, href, children(), amount}`, of which the last three
 * are optional. Only what is large enough to see is drawn, and a click leads to a view of the item, so the
 * size of the whole tree does not matter.
 */
function treemap(label, items) {
  const whole = sum(items.map((each) => each.size));
  const tiles = [];
  for (const item of largest(items, TILE_LIMIT, whole * SMALLEST_INNER_SHARE)) {
    const limit = Math.ceil((INNER_TILE_LIMIT * item.size) / whole);
    const isRoomy = item.children && item.size >= 8 * whole * SMALLEST_INNER_SHARE;
    const children = isRoomy ? largest(item.children(), limit, whole * SMALLEST_INNER_SHARE, item.href) : [];
    const parent = tiles.push({ item, parent: "all", isGroup: children.length > 0 }) - 1;
    tiles.push(...children.map((child) => ({ item: child, parent: `${parent}`, isGroup: false })));
  }
  function pick({ points }) {
    const href = tiles[points[0].id]?.item.href;
    if (href) location.hash = href;
    return false; // Plotly is not to zoom by itself
  }
  return chart("treemap", label, (element) => treemapTrace(tiles, whole, element), { plotly_treemapclick: pick });
}

async function treemapTrace(tiles, whole, element) {
  const names = await Promise.all(tiles.map(({ item }) => item.name()));
  const amount = ({ item }) => item.amount ?? bytes(item.size);
  const area = element.clientWidth * element.clientHeight;
  function text(tile, index) {
    const letters = Math.floor(Math.sqrt((area * tile.item.size) / whole) / 7); // across, if it is square
    if (tile.isGroup) return `<b>${chartText(cut(names[index], Math.max(letters, 24)))}</b>  ${amount(tile)}`;
    if (letters < 4) return " ";
    return `${wrapped(names[index], Math.max(letters, 12), Math.min(Math.ceil(letters / 6), 4))}<br>${amount(tile)}`;
  }
  const tooltip = (tile, index) =>
    `${wrapped(names[index], 56, 6)}<br><b>${amount(tile)}</b>, ${chartText(percent(tile.item.size, whole))} of this view`;
  const color = once(resolved);
  return {
    type: "treemap",
    ids: [...tiles.map((_, index) => `${index}`), "all"],
    parents: [...tiles.map((each) => each.parent), ""],
    labels: [...tiles.map(text), " "],
    values: [...tiles.map((each) => each.item.size), whole],
    hovertext: [...tiles.map(tooltip), ""],
    branchvalues: "total",
    sort: false,
    textinfo: "label",
    hoverinfo: "text",
    textfont: { color: color("var(--text)"), size: 13 },
    pathbar: { visible: false },
    tiling: { pad: 2 },
    marker: {
      colors: [...tiles.map((each) => color(each.isGroup ? "var(--group)" : each.item.color)), "rgba(0,0,0,0)"],
      line: { width: 0.5, color: color("var(--card)") },
      pad: { t: 21, l: 3, r: 3, b: 3 },
      cornerradius: 3,
    },
  };
}

/** Ends are `{name, color}`, and flows `{source, target, size}`, which name ends by their places. */
function flowChart(label, ends, flows) {
  const faded = (color) => `rgba(${[1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16))},0.5)`;
  return chart("flows", label, () => ({
    type: "sankey",
    arrangement: "fixed",
    textfont: { shadow: "none" },
    node: {
      label: ends.map((each) => chartText(cut(each.name, 34))),
      color: ends.map((each) => resolved(each.color)),
      line: { width: 0 },
      pad: 14,
      thickness: 14,
      hoverinfo: "skip",
    },
    link: {
      source: flows.map((each) => each.source),
      target: flows.map((each) => each.target),
      value: flows.map((each) => each.size),
      color: flows.map((each) => faded(resolved(ends[each.source].color))),
      customdata: flows.map((each) => chartText(`${ends[each.source].name} → ${ends[each.target].name}: ${bytes(each.size)}`)),
      hovertemplate: "%{customdata}<extra></extra>",
    },
  }));
}
