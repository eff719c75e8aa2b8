// The steps that settle which files are linked and what each name means.

const FILES_SIDE_BY_SIDE = 4;

const term = (text) => el("dfn", text);
const lesson = (...paragraphs) =>
  el(
    "div.lesson",
    paragraphs.filter(Boolean).map((each) => el("p", each)),
  );

function inputsStep() {
  const filesOf = groupBy(range(0, link.files.length), (file) => link.files[file].input);
  const inputs = [...filesOf.keys()].filter((input) => link.inputs[input].kind !== "linker");
  const loaded = rowsWhere(link.files.length, isLoadedObject);
  const members = loaded
    .filter((file) => link.files[file].member)
    .sort((a, b) => link.files[a].rank - link.files[b].rank);
  const needed = rowsWhere(
    link.files.length,
    (file) => isShared(file) && ["named", "used"].includes(link.files[file].fate),
  );
  function cells(input) {
    const { path, kind } = link.inputs[input];
    const files = filesOf.get(input);
    const given = sum(files.map((file) => sum(link.sizes[file])));
    const taken = files.filter((file) => link.files[file].rank).length;
    const isArchive = kind === "archive";
    const outcome = isArchive
      ? `${count(taken)} of ${plural(files.length, "member")} taken`
      : link.words.fates[link.files[files[0]].fate];
    return [
      isArchive ? el("code", { title: path }, baseName(path)) : fileLink(files[0]),
      kind,
      outcome,
      given ? size(given) : "",
    ];
  }
  return [
    lesson(
      [
        "The compiler turned each source file into an ",
        term("object"),
        ": machine code and data with no addresses yet, and with blanks wherever it uses something from elsewhere. The linker's job is to join the objects and fill in the blanks.",
      ],
      [
        "An object on the command line is always linked. An ",
        term("archive"),
        " (",
        code(".a"),
        ") is a bundle of objects, of which the linker takes only those that define a name that is still missing. A ",
        term("shared library"),
        " is not copied at all: the output notes its name, and the loader finds it when the program starts.",
      ],
      loaded.some((file) => !link.files[file].member && !link.ownFiles.includes(file)) && [
        "The compiler added the files with ",
        code("crt"),
        " in their names. They hold the code that runs before and after ",
        code("main"),
        ".",
      ],
    ),
    card(
      "",
      figures(
        [count(loaded.length - members.length), "Objects"],
        [count(members.length), "Archive members taken"],
        [count(needed.length), "Shared libraries needed"],
      ),
      table(["Input|third", "Kind", "Outcome|half", "Gives|number"], inputs, cells),
    ),
    members.length > 0 && card("Members, in the order in which they were taken", fileTable(members, 15)),
  ];
}

/** Where the merged table says that a name is. */
function resolution(symbols, nodes, symbol) {
  const binding = symbols.binding[symbol];
  if (binding === Mention["weak-reference"])
    return el("span.note", "nothing defines it, which a weak need allows");
  if (isReference(binding)) return el("span.note", "left undefined");
  if (binding === Mention.offered) return el("span.note", "not linked");
  const file = symbols.file[symbol];
  const place = isPlaced(symbols, nodes, symbol) && [" at ", code(hex(symbols.address[symbol]))];
  return [
    fileLink(file),
    " ",
    isShared(file) ? el("span.note", "at run time") : place || stateTag(symbols, nodes, symbol),
  ];
}

function mergedTable(symbols, nodes, mentions, files) {
  const rows = groupBy(files.flatMap(mentionsOfFile), (row) => mentions.symbol[row]);
  const sorted = [...rows.keys()].sort((a, b) => rows.get(b).length - rows.get(a).length);
  function cell(symbol, file) {
    const row = rows.get(symbol).find((each) => fileOfMention(each) === file);
    if (row === undefined) return "";
    return mentions.rule[row]
      ? el("s", { title: link.words.rules[mentions.rule[row]] }, mentionTag(mentions.kind[row]))
      : mentionTag(mentions.kind[row]);
  }
  const cells = (symbol) => [
    symbolLink(symbol),
    ...files.map((file) => cell(symbol, file)),
    resolution(symbols, nodes, symbol),
  ];
  return table(
    [files.length > 2 ? "Name|third" : "Name|name", ...files.map(fileLink), "In the merged table|third"],
    sorted,
    cells,
    25,
  );
}

async function symbolsStep() {
  const [symbols, nodes, mentions] = await tables("symbols", "nodes", "mentions");
  const others = rowsWhere(link.files.length, isLoadedObject);
  const helpers = others.filter(
    (file) => link.ownFiles.length === 1 && link.files[file].wantedBy === link.ownFiles[0],
  );
  let files = [...link.ownFiles, ...helpers.slice(0, 2)].slice(0, FILES_SIDE_BY_SIDE);
  const holder = el("div", mergedTable(symbols, nodes, mentions, files));
  const picker = el(
    "select",
    {
      onchange() {
        if (picker.value === "") return;
        files = [...files.filter((each) => each !== Number(picker.value)), Number(picker.value)].slice(
          -FILES_SIDE_BY_SIDE,
        );
        fill(holder, mergedTable(symbols, nodes, mentions, files));
      },
    },
    el("option", { value: "" }, "Choose…"),
    others.map((file) => el("option", { value: file }, link.files[file].name)),
  );
  return [
    lesson(
      [
        "A ",
        term("symbol"),
        " is the name of a function or a variable. Each object has a table of the names that it defines, and of those that it ",
        tag("needs", "need"),
        " from elsewhere. The linker merges these tables into one, in which every name has a single definition. A name that is needed but defined nowhere is the error “undefined symbol”.",
      ],
      [
        "Read a row from left to right: what each file says of the name, and then where it was found. ",
        tag("strong", "good"),
        ", ",
        tag("weak", "warn"),
        " and ",
        tag("common", "warn"),
        " are kinds of definition. One that is struck out lost to another, as the next step explains. Names declared ",
        code("static"),
        " are local to their file, and take no part.",
      ],
    ),
    card("", others.length > files.length && el("label.choice", "Add a file to the table ", picker), holder),
  ];
}

/** By rule, the names of which a candidate lost by it. Libraries offer many that no object mentions. */
function lossesByRule(symbols, mentions) {
  const isMentioned = new Uint8Array(symbols.count);
  for (const file of rowsWhere(link.files.length, isLoadedObject)) {
    for (let row = link.firstMention[file]; row < link.firstMention[file + 1]; row++)
      isMentioned[mentions.symbol[row]] = 1;
  }
  const losses = link.words.rules.map(() => new Set());
  for (let row = 0; row < mentions.count; row++) {
    if (mentions.rule[row] && isMentioned[mentions.symbol[row]])
      losses[mentions.rule[row]].add(mentions.symbol[row]);
  }
  return losses;
}

async function candidatesStep() {
  const [symbols, mentions] = await tables("symbols", "mentions");
  const losses = lossesByRule(symbols, mentions);
  const isContested = new Uint8Array(symbols.count);
  losses.forEach((each) => each.forEach((symbol) => (isContested[symbol] = 1)));
  const definitions = rowsWhere(
    mentions.count,
    (row) => isContested[mentions.symbol[row]] && !isReference(mentions.kind[row]),
  );
  const bySymbol = groupBy(definitions, (row) => mentions.symbol[row]);
  const own = new Set(link.ownFiles.flatMap(mentionsOfFile).map((row) => mentions.symbol[row]));
  function contests(rule) {
    const list = el("div.contests");
    const ordered = [...losses[rule]].sort((a, b) => own.has(b) - own.has(a));
    const contest = (symbol) =>
      el("div", el("h4", symbolLink(symbol)), candidates(mentions, bySymbol.get(symbol)));
    return [list, paged(list, ordered, contest, 4)];
  }
  const rules = rowsWhere(losses.length, (rule) => losses[rule].size);
  const title = (rule) => [
    el("b", capitalized(link.words.rules[rule])),
    el("span.note", ` ${plural(losses[rule].size, "name")}`),
  ];
  return [
    lesson(
      [
        "Several files can define one name. An ordinary definition is ",
        tag("strong", "good"),
        ", and two of those are the error “duplicate symbol”. A ",
        tag("weak", "warn"),
        " one is a default that gives way to a strong one; C++ also makes every inline function and template weak, and the linker keeps one ",
        tag("copy"),
        ".",
      ],
      [
        "A ",
        tag("common", "warn"),
        " symbol is a C variable with no initial value, compiled with ",
        code("-fcommon"),
        ". It gives way to a strong definition, and if there is none, all of them become one variable. Every use of the name goes to the winner, even in the file that lost.",
      ],
    ),
    card(
      rules.length ? `${plural(bySymbol.size, "name")} had more than one candidate` : "",
      rules.map((rule) => disclosure(title(rule), () => contests(rule), rules.length <= 3)),
      !rules.length &&
        note("In this link no name has more than one definition, so there was nothing to choose."),
    ),
  ];
}
