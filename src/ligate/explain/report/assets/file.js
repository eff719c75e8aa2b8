// One file: why it is in the link, and what it holds.

function fileTable(files, step) {
  function reason(file) {
    const { fate, wanted, wantedBy } = link.files[file];
    if (fate !== "extracted") return link.words.fates[fate];
    return [wantedBy >= 0 ? fileLink(wantedBy) : "the link", " needs ", nameCode(wanted)];
  }
  const cells = (file) => [
    fileLink(file),
    reason(file),
    sum(link.sizes[file]) ? size(sum(link.sizes[file])) : "",
  ];
  return table(["File|third", "Why|name", "Gives|number"], files, cells, step);
}

function nodeTable(nodes, rows, step) {
  const cells = (node) => [
    link.isMachO
      ? [nodes.symbol[node] >= 0 && [symbolLink(nodes.symbol[node]), " "], el("span.note", sectionName(node))]
      : code(sectionName(node)),
    size(nodes.size[node]),
    isStored(nodes, node) ? code(link.outputs[nodes.output[node]].name) : fateTag(nodes.fate[node]),
    isStored(nodes, node) ? code(hex(nodes.address[node])) : "",
  ];
  return table(
    [`${capitalized(nodeNoun())}|name`, "Size|number", "Went to", "Address|number"],
    rows,
    cells,
    step,
  );
}

async function fileView(word) {
  const file = rowIn(word, link.files.length);
  if (file < 0) return notFound();
  const [symbols, nodes, mentions] = await tables("symbols", "nodes", "mentions");
  const { name, member, isCompiled } = link.files[file];
  const own = rowsWhere(
    nodes.count,
    (row) => nodes.file[row] === file && nodes.fate[row] !== Fate.unused && nodes.size[row] > 0,
  );
  const extracted = rowsWhere(link.files.length, (each) => link.files[each].wantedBy === file);
  const given = sum(link.sizes[file]);
  const rows = mentionsOfFile(file);
  const cells = (row) => [
    symbolLink(mentions.symbol[row]),
    mentionTag(mentions.kind[row]),
    resolution(symbols, nodes, mentions.symbol[row]),
  ];
  return [
    card(
      "",
      el("h2.symbol", name),
      inputOf(file).path !== name &&
        note(code(member ? `${inputOf(file).path}(${member})` : inputOf(file).path)),
      figures(
        [member ? "archive member" : inputOf(file).kind, "Kind"],
        given > 0 && [el("a", { href: `#size/object/${file}` }, size(given)), "In the output"],
        [count(rows.length), "Global symbols"],
      ),
      isCompiled > 0 &&
        note("It holds intermediate code. Its bytes count under the objects that the optimizer made."),
    ),
    card("What loads it", loadChain(file)),
    extracted.length > 0 && card("Members that it extracts", fileTable(extracted, 10)),
    own.length > 0 && card(`${capitalized(nodeNoun())}s`, nodeTable(nodes, own, 15)),
    rows.length > 0 &&
      card("Global symbols", table(["Symbol|name", "Here", "Resolved to|third"], rows, cells, 15)),
  ];
}
