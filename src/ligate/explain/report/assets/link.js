// What all views of one link share. link_page.py makes the data, whose names are those of the record.

const CONTENT_LABELS = ["Code", "Read-only data", "Writable data", "Zero-filled", "Not loaded"];
const CONTENT_COLORS = ["code", "constant", "data", "zeros", "unloaded"].map((each) => `var(--${each})`);
const FILE_COLORS = range(0, 8).map((index) => `var(--file-${index})`);
const LONG_CHAIN = 12;

let link; // the summary
let names, spellings, suffixes;
let Mention, Fate; // from JSON's words to the numbers in the columns

async function openLink() {
  link = await jsonBlob("summary");
  [names, spellings, suffixes] = ["names", "spellings", "suffixes"].map(
    (each) => new Texts(each, link.namesPerBlock),
  );
  const numbered = (words) => Object.fromEntries(words.map((word, number) => [word, number]));
  [Mention, Fate] = [numbered(link.words.mentionKinds), numbered(link.words.nodeFates)];
  link.isMachO = link.facts.format === "Mach-O";
  link.collects = link.facts.collects === "yes";
  link.collectOption = link.isMachO ? "-dead_strip" : "--gc-sections";
  link.ownFiles = chooseOwnFiles();
  link.colors = chooseColors();
}

const loadTable = once(async (name) => {
  const columns = Object.entries(link.tables[name]);
  const loaded = await Promise.all(columns.map(([field, width]) => column(`${name}.${field}`, width)));
  return {
    ...Object.fromEntries(columns.map(([field], at) => [field, loaded[at]])),
    count: loaded[0].length,
  };
});

const tables = (...wanted) => Promise.all(wanted.map(loadTable));

// Files

const inputOf = (file) => link.inputs[link.files[file].input];
const isLinker = (file) => file === link.linker.owner || inputOf(file).kind === "linker";
const isShared = (file) => inputOf(file).kind === "shared library";
const isLoadedObject = (file) => link.files[file].rank > 0 && !isShared(file) && !isLinker(file);
const mentionsOfFile = (file) => range(link.firstMention[file], link.firstMention[file + 1]);

/** The objects that the user is likely to have compiled: neither members nor a C runtime's start-up files. */
function chooseOwnFiles() {
  const loaded = rowsWhere(link.files.length, isLoadedObject);
  const isStartUp = (file) => /^(\w?crt[\w.]*|clang_rt\.crt.*)\.o$/.test(link.files[file].name);
  const listed = loaded.filter((file) => !link.files[file].member && !isStartUp(file));
  return listed.length ? listed : loaded;
}

/** By file. The user's objects get the colors first, and the largest archives those that are left. */
function chooseColors() {
  const sizeOf = (owners) => sum(owners.map((each) => sum(link.sizes[each])));
  const archives = link.libraries
    .filter((each) => each.is_archive)
    .map((each) => [sizeOf(each.owners), each.owners]);
  const own = link.ownFiles
    .filter((file) => !link.files[file].member)
    .map((file) => [sizeOf([file]), [file]]);
  const bySize = (groups) => groups.sort((a, b) => b[0] - a[0]);
  const groups =
    own.length > FILE_COLORS.length ? bySize([...own, ...archives]) : [...own, ...bySize(archives)];
  return new Map(FILE_COLORS.flatMap((color, at) => groups[at]?.[1].map((file) => [file, color]) ?? []));
}

const fileColor = (file) => link.colors.get(file) ?? (isLinker(file) ? "var(--unloaded)" : "var(--other)");

function fileLink(file) {
  if (isLinker(file)) return el("span", "the linker");
  const { name, member } = link.files[file];
  const color = link.colors.get(file);
  const title = member ? `${inputOf(file).path}(${member})` : inputOf(file).path;
  return el("a.file", { href: `#file/${file}`, title }, color && swatch(color), name);
}

function fileOfMention(mention) {
  let [low, high] = [0, link.files.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (link.firstMention[middle + 1] <= mention) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A list of steps, of which the middle is folded away if there are many. */
function chainList(steps, render) {
  const list = el("ol.chain");
  const item = (step) => el("li", render(step));
  function unfold() {
    fill(list, steps.map(item));
    list.children[LONG_CHAIN / 2].querySelector("a")?.focus();
  }
  const hidden = steps.length - LONG_CHAIN;
  if (hidden < 2) fill(list, steps.map(item));
  else {
    const button = el("button.more", { type: "button", onclick: unfold }, `Show ${count(hidden)} more steps`);
    fill(
      list,
      steps.slice(0, LONG_CHAIN / 2).map(item),
      el("li", button),
      steps.slice(-LONG_CHAIN / 2).map(item),
    );
  }
  return list;
}

/** From a file that needed no reason, through the members that each extracted, to this one. */
function loadChain(file) {
  const chain = new Set([file]);
  for (let each = file; (each = link.files[each].wantedBy) >= 0 && !chain.has(each);) chain.add(each);
  return chainList([...chain].reverse(), (each) => {
    const { fate, wanted, wantedBy } = link.files[each];
    if (isLinker(each)) return "An option, or the linker itself,";
    if (fate !== "extracted") return [fileLink(each), ` ${link.words.fates[fate]}`];
    const verb = wantedBy >= 0 ? "which needs " : "The link needs ";
    return [el("span.verb", verb), nameCode(wanted), el("span.verb", ", and so extracts "), fileLink(each)];
  });
}

// Symbols and sections

const symbolLink = (symbol, length) =>
  named("a.symbol", { href: `#symbol/${symbol}` }, spellings.at(symbol), length);

async function sectionName(node) {
  const nodes = await loadTable("nodes");
  const goesOn = nodes.flags[node] & link.words.endsInSymbol && nodes.symbol[node] >= 0;
  const ending = goesOn ? await names.at(nodes.symbol[node]) : "";
  return cut((link.kinds[nodes.kind[node]] ?? "") + (await suffixes.at(node)) + ending, LONG_NAME);
}

/** A node, by a symbol of it if it has one. */
function nodeLink(nodes, node, symbol = -1) {
  const best = symbol >= 0 ? symbol : nodes.symbol[node];
  return best >= 0 ? symbolLink(best) : code(sectionName(node));
}

const isStored = (nodes, node) =>
  (nodes.fate[node] === Fate.kept || nodes.fate[node] === Fate.exempt) && nodes.output[node] >= 0;

const isReference = (kind) => link.words.mentionKinds[kind].endsWith("reference");
const contentColor = (word) => CONTENT_COLORS[link.words.contents.indexOf(word)];

/** What an ELF input section or a Mach-O atom is called. */
const nodeNoun = () => (link.isMachO ? "atom" : "input section");

const NODE_FATES = {
  kept: ["kept", "good"],
  exempt: ["kept", "good"],
  collected: ["removed as unused", "bad"],
  folded: ["folded into a twin", "warn"],
  merged: ["merged with a twin", "warn"],
  discarded: ["discarded", "plain"],
  overridden: ["overridden", "warn"],
  unused: ["not linked", "plain"],
};

const fateTag = (fate) => tag(...NODE_FATES[link.words.nodeFates[fate]]);

const MENTION_TAGS = {
  reference: ["needs", "need"],
  "weak-reference": ["needs, weakly", "need"],
  "library-reference": ["needs", "need"],
  strong: ["strong", "good"],
  weak: ["weak", "warn"],
  common: ["common", "warn"],
  shared: ["shared", "info"],
  "weak-shared": ["shared, weak", "info"],
  offered: ["offered", "plain"],
  dropped: ["copy", "plain"],
  provided: ["provided", "info"],
  local: ["local", "plain"],
};

const mentionTag = (kind) => tag(...MENTION_TAGS[link.words.mentionKinds[kind]]);

/** What became of a symbol, in a word or two. */
function stateTag(symbols, nodes, symbol) {
  const binding = symbols.binding[symbol];
  if (symbols.node[symbol] >= 0) return fateTag(nodes.fate[symbols.node[symbol]]);
  if (isReference(binding)) return tag("undefined", "need");
  if (binding === Mention.offered || binding === Mention.dropped) return tag("not linked");
  return isShared(symbols.file[symbol]) ? tag("in a shared library", "info") : tag("defined", "good");
}

/** Whether a symbol has an address in the output. */
function isPlaced(symbols, nodes, symbol) {
  const node = symbols.node[symbol];
  if (node < 0) return symbols.address[symbol] !== 0n;
  return isStored(nodes, nodes.leader[node] >= 0 ? nodes.leader[node] : node);
}
