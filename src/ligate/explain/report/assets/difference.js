// The page of two links. comparing.py makes the data, which is what `--json` prints.

let difference;

const signed = (change) => `${change < 0 ? "−" : change > 0 ? "+" : ""}${bytes(Math.abs(change))}`;
const changeColor = (change) => (change > 0 ? "var(--grown)" : "var(--shrunk)");
const symbolName = (symbol) => symbol.demangled ?? `[${symbol.section}]`;

function changeText(change) {
  return el(
    change > 0 ? "b.grown" : change < 0 ? "b.shrunk" : "b",
    { title: plural(change, "byte") },
    signed(change),
  );
}

function changeBar(change, largestChange) {
  return bar([{ size: Math.abs(change), color: changeColor(change) }], Math.abs(largestChange));
}

function changeTable(heading, entries, nameOf = (each) => code(each.name), step = 12) {
  const cells = (each) => [
    nameOf(each),
    each.old ? size(each.old) : tag("new", "bad"),
    each.new ? size(each.new) : tag("gone", "good"),
    changeText(each.change),
    changeBar(each.change, entries[0].change),
  ];
  return table(
    [`${heading}|name`, "Old|number", "New|number", "Change|number", "|wide"],
    entries,
    cells,
    step,
  );
}

function symbolChanges(symbols, step) {
  const nameOf = (each) => [nameCode(symbolName(each)), " ", el("span.note", each.object)];
  return changeTable("Symbol", symbols, nameOf, step);
}

function omitted(list) {
  const rest = difference.counts[list] - difference[list].length;
  return (
    rest > 0 &&
    note(
      `This page leaves out the ${count(rest)} ${list} that changed least. `,
      code("--json"),
      " has them all.",
    )
  );
}

function causesView() {
  const { file_size: fileSize, contents, causes, symbols } = difference;
  const byCause = groupBy(symbols, (each) => each.cause);
  function row(cause, index) {
    const summary = el(
      "span.cause",
      changeText(cause.change),
      named("span", {}, cause.text, 2 * LONG_NAME),
      changeBar(cause.change, causes[0].change),
    );
    const details = () => [
      cause.chain.length > 2 &&
        el(
          "ol.chain",
          cause.chain.map((step) => el("li", nameCode(step, 2 * LONG_NAME))),
        ),
      byCause.has(index) && symbolChanges(byCause.get(index), 8),
    ];
    return disclosure(summary, details, index === 0);
  }
  const list = el("div");
  const changed = Object.entries(contents).filter(([, each]) => each.change);
  return [
    card(
      "",
      figures(
        [
          [changeText(fileSize.change), el("span.note", ` ${bytes(fileSize.old)} → ${bytes(fileSize.new)}`)],
          "File",
        ],
        ...changed.map(([name, each]) => [changeText(each.change), capitalized(name)]),
      ),
    ),
    card(
      "Why",
      list,
      paged(list, causes, row, 20),
      !causes.length && note("Nothing changed in size."),
      omitted("causes"),
    ),
  ];
}

/** Symbols, grouped by the first of `levels` and then by the next. A tile's area is the bytes that changed. */
function changeItems(symbols, levels, href) {
  const item = (name, group, more) => {
    const change = sum(group.map((each) => each.change));
    const area = sum(group.map((each) => Math.abs(each.change)));
    return {
      name: () => name,
      group,
      change,
      size: area,
      amount: signed(change),
      color: changeColor(change),
      ...more,
    };
  };
  if (!levels.length) return symbols.map((each) => item(symbolName(each), [each]));
  return [...groupBy(symbols, (each) => each[levels[0]])].map(([key, group], index) => {
    const isLone = levels[0] === "library" && group.every((each) => each.object === baseName(key));
    const children = () => changeItems(group, isLone ? [] : levels.slice(1), `${href}/${index}`);
    return item(levels[0] === "library" ? baseName(key) : key, group, { href: `${href}/${index}`, children });
  });
}

function mapView(...words) {
  let [symbols, items] = [difference.symbols, changeItems(difference.symbols, ["library", "object"], "#map")];
  const steps = [["All changes", "#map"]];
  for (const word of words) {
    const item = items[rowIn(word, items.length)];
    if (!item?.children) return notFound();
    steps.push([item.name(), item.href]);
    [symbols, items] = [item.group, item.children()];
  }
  if (!items.length) return card("", note("Nothing changed in size."));
  const legend = el("span.note", swatch("var(--grown)"), "grew  ", swatch("var(--shrunk)"), "shrank");
  const groups = items.filter((each) => each.href).sort((a, b) => b.size - a.size);
  const cells = (each) => [el("a.symbol", { href: each.href }, each.name()), changeText(each.change)];
  return [
    card(
      "",
      el("div.spread", breadcrumbs(steps), legend),
      treemap("A treemap of the changes. The tables below have the same figures.", items),
    ),
    groups.length > 0 && card("", table(["Zoom in on|name", "Change|number"], groups, cells, 10)),
    card("", symbolChanges(symbols, 20), omitted("symbols")),
  ];
}

function tablesView() {
  const found = el("div", symbolChanges(difference.symbols));
  function filter({ target }) {
    const query = target.value.trim().toLowerCase();
    const matches = (each) =>
      [symbolName(each), each.name ?? "", each.object].some((text) => text.toLowerCase().includes(query));
    fill(found, symbolChanges(difference.symbols.filter(matches)));
  }
  const box = el("input.search", {
    type: "search",
    placeholder: "Filter by name or object",
    "aria-label": "Filter symbols",
    oninput: filter,
  });
  return [
    card("", box, found, omitted("symbols")),
    card("", changeTable("Object", difference.objects), omitted("objects")),
    card("", changeTable("Input", difference.libraries)),
    card("", changeTable("Section", difference.sections)),
  ];
}

async function startDifference() {
  difference = await jsonBlob("summary");
  const outputs = [difference.old.output ?? "", difference.new.output ?? ""];
  await start(
    [...new Set(outputs.map(baseName))].join(" → "),
    `What changed in size: ${signed(difference.file_size.change)}`,
    [
      ["Why", "why"],
      ["Map", "map"],
      ["Tables", "tables"],
    ],
    { why: causesView, map: mapView, tables: tablesView },
  );
}

busy(startDifference());
