// Finding symbols and files by name.

const TYPING_PAUSE = 120; // milliseconds

/** Symbols whose name, in either spelling, has all the words. Whole names come first, then what is linked. */
async function findSymbols(symbols, query) {
  const words = query.toLowerCase().split(/\s+/);
  const [longest, ...others] = [...words].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(
    longest.replace(/[^\w]/g, (letter) => `\\${letter}`),
    "gi",
  );
  const ranks = new Uint8Array(symbols.count);
  function found(row, name) {
    if (others.length && !others.every((word) => name.toLowerCase().includes(word))) return;
    const at = link.isMachO && name[0] === "_" && query[0] !== "_" ? 1 : 0;
    const end = name[at + query.length];
    const isWhole = name.startsWith(query, at) && (end === undefined || end === "(");
    ranks[row] = Math.max(ranks[row], isWhole ? 3 : isOutside(symbols, row) ? 1 : 2);
  }
  await Promise.all([spellings, names].map((each) => each.scan(symbols.count, pattern, found)));
  return rowsWhere(symbols.count, (row) => ranks[row]).sort(
    (a, b) => ranks[b] - ranks[a] || symbols.size[b] - symbols.size[a],
  );
}

const isOutside = (symbols, symbol) =>
  symbols.node[symbol] < 0 && symbols.binding[symbol] !== Mention.provided;

function symbolTable(symbols, nodes, rows, step) {
  const cells = (symbol) => [
    symbolLink(symbol, 2 * LONG_NAME),
    isReference(symbols.binding[symbol]) ? "" : fileLink(symbols.file[symbol]),
    stateTag(symbols, nodes, symbol),
    symbols.size[symbol] ? size(symbols.size[symbol]) : "",
  ];
  return table(["Symbol|name", "Defined in|third", "State", "Size|number"], rows, cells, step);
}

async function searchResults(query) {
  const [symbols, nodes] = await tables("symbols", "nodes");
  if (!query) {
    const rows = rowsWhere(
      symbols.count,
      (row) => symbols.node[row] >= 0 && isStored(nodes, symbols.node[row]),
    );
    rows.sort((a, b) => symbols.size[b] - symbols.size[a]);
    return card(
      `The output's ${plural(rows.length, "symbol")}, largest first`,
      symbolTable(symbols, nodes, rows),
    );
  }
  const rows = await findSymbols(symbols, query);
  const files = rowsWhere(link.files.length, (file) =>
    link.files[file].name.toLowerCase().includes(query.toLowerCase()),
  );
  return [
    card(
      el("span", { role: "status" }, `${plural(rows.length, "symbol")} found`),
      rows.length > 0 && symbolTable(symbols, nodes, rows),
    ),
    files.length > 0 && card(`${plural(files.length, "file")} found`, fileTable(files, 10)),
  ];
}

function decoded(word) {
  try {
    return decodeURIComponent(word);
  } catch {
    return word;
  }
}

async function searchView(word = "") {
  const results = el("div", await searchResults(decoded(word).trim()));
  const box = el("input.search", {
    type: "search",
    value: decoded(word),
    "data-focus": true,
    spellcheck: "false",
    autocomplete: "off",
    placeholder: "A part of a symbol's name, mangled or not, or of a file's",
    "aria-label": "Search symbols and files",
    oninput: () => busy(update(box.value)),
    onkeydown(event) {
      if (event.key !== "Enter" && event.key !== "ArrowDown") return;
      event.preventDefault();
      results.querySelector("a")?.focus();
    },
  });
  async function update(query) {
    await new Promise((resume) => setTimeout(resume, TYPING_PAUSE));
    if (query !== box.value || !box.isConnected) return;
    history.replaceState(null, "", `#symbols/${encodeURIComponent(query)}`);
    const found = await searchResults(query.trim());
    if (query === box.value) fill(results, found);
  }
  return [box, results];
}
