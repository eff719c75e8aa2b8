// The step that tells the loader what to map, and where to start.

const SEGMENT_PURPOSES = {
  __PAGEZERO: "No access is allowed, so that using a null pointer crashes.",
  __LINKEDIT: "The loader's own tables: the pointers to adjust, imports, exports, symbols and the signature.",
  PHDR: "This list of segments.",
  INTERP: "The path of the loader.",
  DYNAMIC: "The loader's table of contents.",
  NOTE: "Notes, such as the build id.",
  TLS: "The template for each thread's variables.",
  GNU_PROPERTY: "The processor features that the code is ready for.",
  GNU_EH_FRAME: "The index of the unwind tables.",
  GNU_STACK: "The permissions of the stack.",
  GNU_RELRO: "What becomes read-only once the loader has relocated it.",
};

function segmentRow(segment, index) {
  const { name, permissions, address, size: whole, offset, file_size: inFile } = segment;
  const allowed = [...permissions]
    .map((letter) => ({ r: "read", w: "write", x: "execute" })[letter])
    .filter(Boolean);
  const sections = link.outputs.filter((each) => each.segment === index && each.size > 0);
  const entry = link.facts.entry ? BigInt(link.facts.entry) - BigInt(address) : -1n;
  const color = permissions.includes("x")
    ? "code"
    : permissions.includes("w")
      ? "data"
      : allowed.length
        ? "constant"
        : "unloaded";
  const chip = (each) =>
    el(
      "span.chip",
      { title: purposeOf(each.name) },
      swatch(contentColor(each.contents)),
      code(each.name.split(",").at(-1)),
      " ",
      size(each.size),
    );
  const source = inFile ? `${bytes(inFile)} from offset ${hex(offset)} of the file` : "nothing from the file";
  return el(
    "div.segment",
    { style: { "border-color": `var(--${color})` } },
    el("div.bounds", code(address), el("span.note", "to"), code(hex(BigInt(address) + BigInt(whole)))),
    el(
      "div",
      el(
        "h4",
        name,
        " ",
        tag(allowed.join(", ") || "no access", "info"),
        " ",
        entry >= 0n && entry < BigInt(whole) && tag("▶ the entry point is here", "good"),
      ),
      note(
        `${bytes(whole)} of memory: ${source}${whole > inFile && inFile ? ", then zeros" : ""}. `,
        SEGMENT_PURPOSES[name],
      ),
      el("div.chips", sections.map(chip)),
    ),
  );
}

async function entryPoint() {
  if (!link.facts.entry)
    return note("This file has no entry point: a program loads it, and calls its functions.");
  const symbols = await loadTable("symbols");
  const address = BigInt(link.facts.entry);
  const there = rowsWhere(symbols.count, (row) => symbols.node[row] >= 0 && symbols.address[row] === address);
  const symbol = there.find((each) => symbols.binding[each] !== Mention.local) ?? there[0];
  const isRuntime =
    symbol !== undefined &&
    (await names.at(symbol)) === "_start" &&
    !link.ownFiles.includes(symbols.file[symbol]);
  return el(
    "p",
    "Once all is in place, the program starts at ",
    code(link.facts.entry),
    symbol !== undefined && [", which is ", symbolLink(symbol), " in ", fileLink(symbols.file[symbol])],
    isRuntime ? [". That code prepares the C library, and then calls ", code("main"), "."] : ".",
  );
}

async function segmentsStep() {
  const isMapped = (segment) => link.isMachO || segment.name === "LOAD";
  const others = link.segments.filter((each) => !isMapped(each));
  const cells = (each) => [
    code(each.name),
    code(each.address),
    size(each.size),
    code(each.permissions),
    SEGMENT_PURPOSES[each.name],
  ];
  return [
    lesson(
      [
        "The system that starts a program does not look at sections. It maps a few ",
        term("segments"),
        " of the file into memory, each with its own permissions, so that code cannot be changed and data cannot be run. The linker has put sections with the same needs next to each other for that.",
      ],
      [
        "A position-independent program or library is loaded at a different place on each run. Then all the addresses here move by the same amount, and the distances between them stay.",
      ],
    ),
    card("The entry point", await entryPoint()),
    card(
      "Memory, from low addresses to high",
      link.segments.map((each, index) => isMapped(each) && segmentRow(each, index)),
    ),
    others.length > 0 &&
      card(
        "Other entries, which only describe",
        table(["Type", "Address", "Size|number", "Access", "Purpose|half"], others, cells),
      ),
  ];
}
