// Where the bytes went: a treemap of libraries, objects and symbols, and the same as a list.

// In a small program the gaps between segments, and in a large one debug information, would hide the rest.
const shownContents = CONTENT_LABELS.map((label) => label !== "Not loaded");

/** `sizes` are by contents. The item has the color of what it has most of. */
function sizeItem(sizes, fields) {
  const shown = sizes.map((each, contents) => (shownContents[contents] ? each : 0));
  return {
    ...fields,
    all: sizes,
    sizes: shown,
    size: sum(shown),
    color: CONTENT_COLORS[shown.indexOf(Math.max(...shown))],
  };
}

const sizesOfOwners = (owners) =>
  CONTENT_LABELS.map((_, at) => sum(owners.map((each) => link.sizes[each][at])));

function libraryItem(pieces, index) {
  const { path, is_archive: isArchive, owners } = link.libraries[index];
  if (!isArchive) return objectItem(pieces, owners[0]);
  const children = () => owners.map((owner) => objectItem(pieces, owner));
  const name = () => baseName(path);
  return sizeItem(sizesOfOwners(owners), { name, title: path, href: `#size/library/${index}`, children });
}

function objectItem(pieces, owner) {
  const file = link.files[owner];
  return sizeItem(link.sizes[owner], {
    name: () => (file ? baseName(file.member) || file.name : link.linker.name),
    title: file && inputOf(owner).path,
    href: `#size/object/${owner}`,
    children: () =>
      range(link.firstPiece[owner], link.firstPiece[owner + 1]).map((each) => pieceItem(pieces, each)),
  });
}

function pieceItem(pieces, piece) {
  const symbol = pieces.symbol[piece];
  const place = link.places[pieces.place[piece]];
  const sizes = CONTENT_LABELS.map((_, contents) =>
    contents === place.contents ? Math.max(pieces.size[piece], 0) : 0,
  );
  if (symbol < 0)
    return sizeItem(sizes, { name: () => `[${place.name}]`, title: "Bytes that no symbol names" });
  return sizeItem(sizes, { name: () => spellings.at(symbol), title: place.name, href: `#symbol/${symbol}` });
}

/** The items of a level, and the way to it. */
function sizeLevel(pieces, kind, word) {
  const top = [link.facts.output ? baseName(link.facts.output) : "All", "#size"];
  const all = () => link.libraries.map((_, index) => libraryItem(pieces, index));
  const row = rowIn(word, kind === "library" ? link.libraries.length : link.sizes.length);
  if (row < 0) return { steps: [top], items: all };
  const item = kind === "library" ? libraryItem(pieces, row) : objectItem(pieces, row);
  const archive =
    kind === "library"
      ? -1
      : link.libraries.findIndex((each) => each.is_archive && each.owners.includes(row));
  const between = archive < 0 ? [] : [[baseName(link.libraries[archive].path), `#size/library/${archive}`]];
  const file = kind !== "library" && row !== link.linker.owner ? row : -1;
  return { steps: [top, ...between, [item.name(), item.href]], items: item.children, file };
}

async function sizeView(kind, word) {
  const level = sizeLevel(await loadTable("pieces"), kind, word);
  const items = level.items();
  const totals = CONTENT_LABELS.map((_, contents) => sum(items.map((each) => each.all[contents])));
  const holder = el("div", sizeContents(level));
  const choice = (label, contents) =>
    totals[contents] > 0 &&
    checkbox(
      [swatch(CONTENT_COLORS[contents]), label, el("b", size(totals[contents]))],
      shownContents[contents],
      (isOn) => {
        shownContents[contents] = isOn;
        redraw(holder, sizeContents(level));
      },
    );
  return [
    el("div.choices", { role: "group", "aria-label": "Contents to show" }, CONTENT_LABELS.map(choice)),
    holder,
  ];
}

function sizeContents({ steps, items: itemsOf, file }) {
  const items = itemsOf()
    .filter((each) => each.size > 0)
    .sort((a, b) => b.size - a.size);
  const whole = sum(items.map((each) => each.size));
  const more = file >= 0 && el("a", { href: `#file/${file}` }, "What loads this file?");
  const hint =
    steps.length > 1
      ? "Click to go further in. Esc zooms out."
      : "Click a tile, or a name below, to zoom in.";
  const head = el("div.spread", el("div", breadcrumbs(steps), " ", size(whole)), more, el("span.note", hint));
  if (!items.length) return card("", head, note("Nothing here has contents of the kinds that are ticked."));
  const row = (item) => {
    const parts = item.sizes.map((each, at) => ({
      size: each,
      color: CONTENT_COLORS[at],
      title: CONTENT_LABELS[at],
    }));
    const label = named(item.href ? "a.symbol" : "code", { href: item.href, title: item.title }, item.name());
    return [label, size(item.size), percent(item.size, whole), bar(parts, items[0].size)];
  };
  return [
    card("", head, treemap("A treemap of sizes. The table below has the same figures.", items)),
    card("", table(["Name|name", "Size|number", "Share|number", "Contents|wide"], items, row)),
    note(
      "A name in brackets stands for bytes that no symbol names, such as strings, unwind tables and debug information. ",
      "Zero-filled bytes take memory but no room in the file. What is not loaded takes room in the file but no memory. ",
      link.savedByCompression > 0 &&
        `Debug information is shown before compression, which saved ${bytes(link.savedByCompression)}.`,
    ),
  ];
}
