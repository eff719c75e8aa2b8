// One symbol: which definition won, and the chains that load it and keep it.

async function symbolView(word) {
  const symbol = rowIn(word, link.symbolCount);
  if (symbol < 0) return notFound();
  const [symbols, nodes, mentions, chains] = await tables("symbols", "nodes", "mentions", "chains");
  const [name, spelling] = await Promise.all([names.at(symbol), spellings.at(symbol)]);
  const [file, node] = [symbols.file[symbol], symbols.node[symbol]];
  const own = rowsWhere(mentions.count, (row) => mentions.symbol[row] === symbol);
  const definitions = own.filter((row) => !isReference(mentions.kind[row]));
  const users = own.filter((row) => isReference(mentions.kind[row]));
  const isDefined = !isReference(symbols.binding[symbol]);
  return [
    card(
      "",
      el("h2.symbol", spelling),
      name !== spelling && note(code(name)),
      symbolFigures(symbols, nodes, chains, symbol),
    ),
    el(
      "div.columns",
      isDefined && !isLinker(file) && card("What loads its file", loadChain(file)),
      (node >= 0 || symbols.user[symbol] >= 0) &&
        card(node >= 0 ? "What keeps it" : "What needs it", keepChain(symbols, nodes, chains, symbol)),
    ),
    definitions.length > 1 && card("Definitions", candidates(mentions, definitions)),
    node >= 0 && dependents(nodes, chains, node),
    users.length > 0 &&
      card(
        "Other files that refer to it",
        table(
          ["File|name", "How"],
          users,
          (row) => [fileLink(fileOfMention(row)), mentionTag(mentions.kind[row])],
          10,
        ),
      ),
  ];
}

function symbolFigures(symbols, nodes, chains, symbol) {
  const [file, node, binding] = [symbols.file[symbol], symbols.node[symbol], symbols.binding[symbol]];
  const isExported = symbols.export[symbol] >= link.words.firstExported;
  const output = node >= 0 && isStored(nodes, node) && link.outputs[nodes.output[node]];
  return [
    figures(
      [stateTag(symbols, nodes, symbol), "State"],
      !isReference(binding) && [[mentionTag(binding), " in ", fileLink(file)], "Definition"],
      symbols.size[symbol] > 0 && [size(symbols.size[symbol]), "Size"],
      isPlaced(symbols, nodes, symbol) && [code(hex(symbols.address[symbol])), "Address"],
      output && [code(output.name), "Output section"],
      output && chains.retained[node] > 0 && [size(chains.retained[node]), "Would go with it"],
    ),
    note(`${isExported ? "Exported" : "Not exported"}: ${link.words.exports[symbols.export[symbol]]}.`),
  ];
}

/** The winner first. */
function candidates(mentions, rows) {
  const sorted = [...rows].sort((a, b) => Boolean(mentions.rule[a]) - Boolean(mentions.rule[b]));
  const cells = (row) => [
    fileLink(fileOfMention(row)),
    mentionTag(mentions.kind[row]),
    mentions.size[row] ? size(mentions.size[row]) : "",
    mentions.rule[row]
      ? el("span.note", `Loses: ${link.words.rules[mentions.rule[row]]}`)
      : el("b.wins", "✓ Wins"),
  ];
  return table(["File|third", "Kind", "Size|number", "Outcome|half"], sorted, cells, 6);
}

/** From a root to a node. Each step is `{node, symbol, how}`, and a root has a `reason`. */
function stepsTo(nodes, chains, node) {
  const steps = [];
  for (
    let each = node;
    each >= 0 && each < nodes.count && chains.parent[each] >= 0;
    each = chains.parent[each]
  ) {
    steps.push({
      node: each,
      symbol: chains.via[each],
      how: link.words.hows[chains.how[each]],
      reason: chains.reason[each],
    });
  }
  return steps.reverse();
}

/** A symbol that has no node, or shares one, is best explained by a reference to that very symbol. */
function keepChain(symbols, nodes, chains, symbol) {
  const [node, user] = [symbols.node[symbol], symbols.user[symbol]];
  const endsInSymbol = (steps) =>
    steps.length > 0 && (steps.at(-1).symbol >= 0 ? steps.at(-1).symbol : nodes.symbol[node]) === symbol;
  let steps = stepsTo(nodes, chains, node);
  const byName = stepsTo(nodes, chains, user);
  if (!endsInSymbol(steps) && byName.length && !byName.some((each) => each.node === node)) {
    steps = [...byName, { node, symbol, how: "reference" }];
  }
  function render(step) {
    const file = step.node >= 0 ? nodes.file[step.node] : symbols.file[symbol];
    const isDefined = step.node >= 0 || !isReference(symbols.binding[symbol]);
    const what = [
      nodeLink(nodes, step.node, step.symbol),
      isDefined && [el("span.verb", " in "), fileLink(file)],
    ];
    if (step.how === "root") return [what, ` ${link.words.roots[step.reason]}`];
    return [el("span.verb", `which ${link.words.steps[step.how]} `), what];
  }
  const company = [
    ` lies in the same ${nodeNoun()}, `,
    node >= 0 && code(sectionName(node)),
    ", which stays or goes as a whole.",
  ];
  return [
    steps.length > 0 && chainList(steps, render),
    steps.length > 0 && !endsInSymbol(steps) && note(symbolLink(symbol), company),
    node >= 0 && note(fateSentence(nodes, node, steps.length > 0)),
  ];
}

function fateSentence(nodes, node, isReached) {
  const option = code(link.collectOption);
  switch (link.words.nodeFates[nodes.fate[node]]) {
    case "collected":
      return ["Nothing that is kept refers to it, so ", option, " removed it."];
    case "folded":
    case "merged":
      return (
        nodes.leader[node] >= 0 && [
          "It is identical to ",
          nodeLink(nodes, nodes.leader[node]),
          ", whose bytes serve both.",
        ]
      );
    case "exempt":
      return "Its section is of a kind that is always kept.";
    case "overridden":
      return "Another definition of the name won.";
    case "kept":
      if (link.collects) return "";
      if (isReached)
        return ["This link keeps all that it loads. The chain shows why ", option, " would keep this too."];
      return [
        "Nothing that is used refers to it. It stays because this link keeps all that it loads: ",
        option,
        " would remove it.",
      ];
    default:
      return "Its section was not linked.";
  }
}

/** Its children in the dominator tree. */
function dependents(nodes, chains, node) {
  const rows = rowsWhere(nodes.count, (row) => chains.dominator[row] === node && chains.retained[row] > 0);
  rows.sort((a, b) => chains.retained[b] - chains.retained[a]);
  const cells = (row) => [
    nodeLink(nodes, row),
    fileLink(nodes.file[row]),
    size(chains.retained[row]),
    bar([{ size: chains.retained[row], color: "var(--code)" }], chains.retained[node]),
  ];
  return (
    rows.length > 0 &&
    card(
      "What would go with it",
      note(
        `Every chain to these passes through this ${nodeNoun()}. Each size includes what depends on that one in turn.`,
      ),
      table(["Name|name", "File|third", "Size|number", "Share|wide"], rows, cells, 10),
    )
  );
}
