// A treemap of a few levels of a tree. Only what is large enough to see is drawn, and a click leads to a new
// view of what was clicked, so the size of the whole tree does not matter.

const SMALLEST_SHARE = 1 / 1500; // of a tile in the whole map
const SHARE_TO_DIVIDE = [1 / 110, 1 / 12]; // by depth: that of a tile whose children are shown
const FONT_SIZE = 11.5;
const LINE_HEIGHT = 1.3 * FONT_SIZE;
const TEXT_MARGIN = 7;

/** The items that are at least so large, and then one that stands for the others. */
function largest(items, smallest, href) {
  const sorted = items.filter((each) => each.size > 0).sort((a, b) => b.size - a.size);
  const rest = sorted.filter((each, place) => each.size < smallest || place >= 200);
  if (rest.length < 2) return sorted;
  const others = {
    name: () => `${count(rest.length)} smaller`,
    size: sum(rest.map((each) => each.size)),
    href,
  };
  return [...sorted.slice(0, -rest.length), { ...others, color: "var(--rest)" }];
}

/** An item is `{name(), size, color, href, children(), amount}`, of which the last three are optional. */
function treemap(label, items) {
  const whole = sum(items.map((each) => each.size));
  const tiles = [];
  function add(children, parent, depth) {
    for (const item of largest(children, whole * SMALLEST_SHARE, tiles[parent]?.item.href)) {
      const isGroup = Boolean(item.children) && item.size >= whole * SHARE_TO_DIVIDE[depth];
      const place = tiles.push({ item, parent, depth, isGroup, amount: item.amount ?? bytes(item.size) }) - 1;
      if (isGroup) add(item.children(), place, depth + 1);
    }
  }
  add(items, "all", 0);
  function pick({ points }) {
    const tile = tiles[points[0].id];
    const href = tile?.item.href ?? tiles[tile?.parent]?.item.href;
    if (href) location.hash = href;
    return false; // Plotly is not to zoom by itself
  }
  async function finish(element) {
    element.on("plotly_treemapclick", pick);
    await Plotly.restyle(element, { labels: [[...fittedLabels(element, tiles), " "]] });
  }
  return chart("treemap", label, () => treemapTrace(tiles, whole), finish);
}

async function treemapTrace(tiles, whole) {
  await Promise.all(tiles.map(async (tile) => (tile.name = await tile.item.name())));
  function tooltip({ name, amount, item }) {
    const lines = brief(name, 280).match(/.{1,56}/gu) ?? [];
    return [
      ...lines.map(chartText),
      `<b>${amount}</b>, ${chartText(percent(item.size, whole))} of this view`,
    ].join("<br>");
  }
  const color = once(resolved);
  const colorOf = (tile) =>
    color(tile.isGroup ? ["var(--group)", "var(--card)"][tile.depth] : tile.item.color);
  return {
    type: "treemap",
    ids: [...tiles.map((_, index) => `${index}`), "all"],
    parents: [...tiles.map((each) => `${each.parent}`), ""],
    labels: [...tiles.map(() => " "), " "],
    values: [...tiles.map((each) => each.item.size), whole],
    hovertext: [...tiles.map(tooltip), ""],
    branchvalues: "total",
    sort: false,
    textinfo: "label",
    hoverinfo: "text",
    textfont: { color: color("var(--text)"), size: FONT_SIZE },
    pathbar: { visible: false },
    tiling: { pad: 2 },
    marker: {
      colors: [...tiles.map(colorOf), "rgba(0,0,0,0)"],
      line: { width: 0 },
      pad: { t: 20, l: 3, r: 3, b: 3 },
      cornerradius: 3,
    },
  };
}

/** Plotly shrinks a label until it fits, and few can read it then. So labels are cut to the tiles as drawn. */
function fittedLabels(element, tiles) {
  const ruler = document.createElement("canvas").getContext("2d");
  const family = getComputedStyle(document.body).fontFamily;
  const labels = tiles.map(() => " ");
  for (const { __data__: box } of element.querySelectorAll("g.slice")) {
    const { id } = box.data.data;
    const tile = tiles[id];
    const [width, height] = [box.x1 - box.x0 - TEXT_MARGIN, box.y1 - box.y0 - TEXT_MARGIN / 2];
    if (!tile || width < 2.5 * FONT_SIZE || height < LINE_HEIGHT) continue;
    ruler.font = `${tile.isGroup ? "bold " : ""}${FONT_SIZE}px ${family}`;
    labels[id] = (tile.isGroup ? groupLabel : leafLabel)(
      tile,
      ruler,
      width,
      Math.floor(height / LINE_HEIGHT),
    );
  }
  return labels;
}

/** As much of the start of a text as fits. */
function fitting(text, ruler, width) {
  let length = Math.min(text.length, Math.ceil(width / 3));
  while (length > 1 && ruler.measureText(text.slice(0, length)).width > width)
    length -= Math.ceil(length / 24);
  return text.slice(0, length);
}

/** Ever shorter forms of a name: without arguments, then without its namespace, or a file's usual affixes. */
function shortForms(name) {
  const short = brief(name, 0, Infinity);
  const bare = short.replace(/\(…?\)( const)?$/, "").replaceAll("<…>", "");
  return [
    name,
    short,
    bare,
    bare
      .replace(/^.*::(?=.)/, "")
      .replace(/^lib(.+)\.a$/, "$1")
      .replace(/(?<=.)(\.c\w*)?\.o$/, ""),
  ];
}

const WORD_BOUNDARY =
  /(?<=[a-z\d])(?=[A-Z][A-Za-z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\w[ _,-]|::)|(?<=\w)(?=[.(<])/;

/** In at most so many lines, which end between words. What does not fit gives way to `…`. */
function wrapped(text, ruler, width, most) {
  const words = text.split(WORD_BOUNDARY);
  const fits = (line) => ruler.measureText(line.trimEnd()).width <= width;
  const lines = [];
  while (words.length && lines.length < most - 1 && fits(words[0])) {
    let line = words.shift();
    while (words.length && fits(line + words[0])) line += words.shift();
    lines.push(line);
  }
  const rest = words.join("");
  const isWhole = fits(rest);
  if (rest) lines.push(isWhole ? rest : `${fitting(rest, ruler, width - FONT_SIZE)}…`);
  return { lines, isWhole };
}

/** The fullest form of a name that fits, or else the shortest, cut. Only a qualified name is worth more lines. */
function linesOf(name, ruler, width, most) {
  const forms = shortForms(cut(name, 2000));
  for (const form of forms.slice(0, -1)) {
    const { lines, isWhole } = wrapped(form, ruler, width, form.includes("::") ? most : 1);
    if (isWhole) return lines;
  }
  return wrapped(forms.at(-1), ruler, width, most).lines;
}

function groupLabel({ name, amount }, ruler, width) {
  const hasRoom = ruler.measureText(`${name} ${amount}`).width <= width;
  return `<b>${chartText(linesOf(name, ruler, width, 1).join(""))}</b>${hasRoom ? ` ${amount}` : ""}`;
}

function leafLabel({ name, amount }, ruler, width, room) {
  const hasAmount = room > 1 && ruler.measureText(amount).width <= width;
  const lines = linesOf(name, ruler, width, Math.min(room - hasAmount, width < 8 * FONT_SIZE ? 2 : 3));
  if (lines.join("").length < Math.min(name.length, 7) && lines.at(-1).endsWith("…")) return " ";
  return [...lines, ...(hasAmount ? [amount] : [])].map(chartText).join("<br>") || " ";
}
