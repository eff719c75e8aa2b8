// The step that merges sections, and gives everything an address.

const FLOW_LIMIT = 8; // inputs, and output sections, in the chart
const STRIP_LIMIT = 40; // parts of one output section's bar

const SECTION_PURPOSES = [
  [/^\.text$|,__text$/, "machine code"],
  [/^\.rodata$|^__TEXT,__const$/, "constants"],
  [/,__cstring$/, "string literals"],
  [/^\.data$|,__data$/, "variables with initial values"],
  [/^\.bss$|,__(bss|common)$/, "variables that start as zero"],
  [/^\.data\.rel\.ro$|^__DATA\w*,__const$/, "constants that hold addresses"],
  [/^\.t(data|bss)$|,__thread_/, "thread-local variables"],
  [/^\.plt|,__stubs$|,__stub_helper$/, "stubs that jump into shared libraries"],
  [/^\.got|,__got$|_symbol_ptr$/, "addresses that the loader fills in"],
  [/^\.(init|fini|preinit)(_array)?$|,__(mod_init_func|init_offsets)$/, "what runs at start-up or exit"],
  [/^\.eh_frame|,__(eh_frame|unwind_info)$/, "how to unwind the stack"],
  [/gcc_except_tab/, "where exceptions are caught"],
  [/^\.interp$/, "the path of the loader"],
  [/^\.dynamic$/, "the loader's table of contents"],
  [/^\.dyn(sym|str)$|^\.(gnu\.)?hash$|^\.gnu\.version/, "imported and exported names"],
  [/^\.rel[ar]?\./, "relocations left for the loader"],
  [/^\.(symtab|strtab)$/, "names, for debuggers"],
  [/^\.debug_/, "debug information"],
  [/^\.note|^\.comment$/, "notes on how it was built"],
  [/^\.shstrtab$/, "the names of these sections"],
];

const purposeOf = (name) => SECTION_PURPOSES.find(([pattern]) => pattern.test(name))?.[1] ?? "";

/** The largest keys of a map of sizes. */
const topKeys = (sizes, limit) =>
  [...sizes.keys()].sort((a, b) => sizes.get(b) - sizes.get(a)).slice(0, limit);
const addTo = (sizes, key, size) => sizes.set(key, (sizes.get(key) ?? 0) + size);

/** From inputs to the output sections that are loaded. */
function sectionFlows(pieces) {
  const all = [];
  const [byLibrary, byOutput] = [new Map(), new Map()];
  link.libraries.forEach(({ owners }, library) => {
    const sizes = new Map();
    for (const owner of owners.filter((each) => each !== link.linker.owner)) {
      for (let at = link.firstPiece[owner]; at < link.firstPiece[owner + 1]; at++)
        addTo(sizes, pieces.place[at], pieces.size[at]);
    }
    for (const [output, size] of sizes) {
      if (link.outputs[output].contents === "not loaded") continue;
      all.push({ library, output, size });
      addTo(byLibrary, library, size);
      addTo(byOutput, output, size);
    }
  });
  const [libraries, outputs] = [topKeys(byLibrary, FLOW_LIMIT), topKeys(byOutput, FLOW_LIMIT)];
  const source = ({ path, owners }) => ({ name: baseName(path), color: fileColor(owners[0]) });
  const ends = [
    ...libraries.map((each) => source(link.libraries[each])),
    ...outputs.map((each) => ({ name: link.outputs[each].name, color: "var(--muted)" })),
    { name: plural(byLibrary.size - libraries.length, "other input"), color: "var(--other)" },
    { name: plural(byOutput.size - outputs.length, "other section"), color: "var(--muted)" },
  ];
  const sourceOf = (library) => (libraries.includes(library) ? libraries.indexOf(library) : ends.length - 2);
  const targetOf = (output) =>
    outputs.includes(output) ? libraries.length + outputs.indexOf(output) : ends.length - 1;
  const flows = [
    ...groupBy(all, (each) => `${sourceOf(each.library)} ${targetOf(each.output)}`).values(),
  ].map((group) => ({
    source: sourceOf(group[0].library),
    target: targetOf(group[0].output),
    size: sum(group.map((each) => each.size)),
  }));
  return (
    flows.length > 0 &&
    card(
      "From inputs to output sections",
      flowChart("The bytes that each input gives to each section", ends, flows),
    )
  );
}

/** An output section as a bar, with a part for each file, or for each color if there are many files. */
function strip(nodes, members) {
  const [byFile, byColor] = [new Map(), new Map()];
  members.forEach((node) => addTo(byFile, nodes.file[node], nodes.size[node]));
  byFile.forEach((size, file) => addTo(byColor, fileColor(file), size));
  const parts =
    byFile.size > STRIP_LIMIT
      ? [...byColor].map(([color, size]) => ({ size, color }))
      : [...byFile].map(([file, size]) => ({ size, color: fileColor(file), title: link.files[file].name }));
  return members.length
    ? bar(parts, sum([...byFile.values()]))
    : bar([{ size: 1, color: "var(--unloaded)" }], 1);
}

function memberTable(nodes, members) {
  const sorted = [...members].sort((a, b) =>
    nodes.address[a] < nodes.address[b] ? -1 : nodes.address[a] > nodes.address[b] ? 1 : 0,
  );
  function cells(node, at) {
    const previous = sorted[at - 1];
    const gap = at ? Number(nodes.address[node] - nodes.address[previous]) - nodes.size[previous] : 0;
    return [
      code(hex(nodes.address[node])),
      fileLink(nodes.file[node]),
      link.isMachO ? nodeLink(nodes, node) : code(sectionName(node)),
      size(nodes.size[node]),
      el("span.note", `${2 ** nodes.alignment[node]}`, gap > 0 && `, after ${bytes(gap)} of padding`),
    ];
  }
  return table(
    ["Address", "From|fifth", `${capitalized(nodeNoun())}|name`, "Size|number", "Aligned to"],
    sorted,
    cells,
    12,
  );
}

function droppedFigures(nodes) {
  const [counts, sizes] = [link.words.nodeFates.map(() => 0), link.words.nodeFates.map(() => 0)];
  for (let node = 0; node < nodes.count; node++) {
    const fate = nodes.fate[node] === Fate.exempt ? Fate.kept : nodes.fate[node];
    counts[fate] += nodes.size[node] > 0;
    sizes[fate] += nodes.size[node];
  }
  const figure = (word) =>
    counts[Fate[word]] > 0 && [
      [count(counts[Fate[word]]), el("span.note", ` ${bytes(sizes[Fate[word]])}`)],
      `${capitalized(nodeNoun())}s ${NODE_FATES[word][0]}`,
    ];
  return figures(...["kept", "collected", "folded", "merged", "overridden"].map(figure));
}

async function sectionsStep() {
  const [nodes, pieces] = await tables("nodes", "pieces");
  const stored = rowsWhere(nodes.count, (node) => nodes.size[node] > 0 && isStored(nodes, node));
  const members = groupBy(stored, (node) => nodes.output[node]);
  const outputs = rowsWhere(link.outputs.length, (output) => link.outputs[output].size > 0);
  const isMade = (output) => (members.get(output) ?? []).every((node) => isLinker(nodes.file[node]));
  function row(output) {
    const { name, address, size: whole, contents } = link.outputs[output];
    const own = members.get(output) ?? [];
    const summary = el(
      "span.section",
      el("span", code(name), " ", el("span.note", purposeOf(name))),
      contents === "not loaded" ? el("span.note", "not loaded") : code(address),
      size(whole),
      strip(nodes, own),
    );
    const isOpen = /^\.(text|data)$|,__(text|data)$/.test(name) && stored.length < 200;
    return disclosure(
      summary,
      () => (own.length ? memberTable(nodes, own) : note("The linker writes all of it.")),
      isOpen,
    );
  }
  const list = (rows) => {
    const holder = el("div");
    return [holder, paged(holder, rows, row)];
  };
  return [
    lesson(
      [
        "An object keeps its bytes in ",
        term("sections"),
        ": one for code, one for constants, one for variables, and so on. The linker lays the sections of each sort end to end, with padding where one must start at a round address. That makes one ",
        term("output section"),
        " of each sort, and gives every function and variable its address.",
      ],
      link.isMachO && [
        "In Mach-O the linker first cuts each section at its symbols into ",
        term("atoms"),
        ", which it can move or drop one by one.",
      ],
      link.collects
        ? [
            "This link had ",
            code(link.collectOption),
            ", so the linker first followed all references from the entry point and the other roots, and removed what it never reached.",
          ]
        : [
            "This link kept everything that it loaded. With ",
            code(link.collectOption),
            " it would first have removed what nothing uses.",
          ],
    ),
    sectionFlows(pieces),
    card(
      "Output sections, and what went into each",
      droppedFigures(nodes),
      list(outputs.filter((each) => !isMade(each))),
    ),
    outputs.some(isMade) && card("Sections that the linker made", list(outputs.filter(isMade))),
  ];
}
