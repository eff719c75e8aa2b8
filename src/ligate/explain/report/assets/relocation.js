// The step that fills in the blanks.

const OPEN_RELOCATIONS = 3;

/** The bytes of the field are marked, and any others that changed are underlined. */
function byteRow(relocation, when) {
  const split = (side) => relocation[side].bytes.match(/../g) ?? [];
  const [own, other] = [split(when), split(when === "before" ? "after" : "before")];
  const inField = (at) => at >= relocation.field_start && at < relocation.field_start + relocation.field_size;
  const one = (text, at) => el(inField(at) ? `mark.${when}` : text === other[at] ? "span" : "u", text);
  return el("code.bytes", joined(own.map(one), " "));
}

function arithmetic({ terms, value, encoding }, width) {
  const line = (sign, number, meaning) =>
    el("tr", el("td", sign), el("td.number", code(number)), el("td.note", meaning));
  const isNegative = value.startsWith("-");
  const stored = `Stored in ${plural(width, "byte")}, the lowest first${isNegative ? ", in two's complement" : ""}.`;
  return el(
    "table.sum",
    terms.map((each) => line(each.sign.replace("-", "−"), each.value, brief(each.meaning, LONG_NAME))),
    line("=", value.replace("-", "−"), encoding || stored),
  );
}

function relocationDetails(relocation) {
  const { before, after, method, type, address } = relocation;
  const side = (label, when, text) =>
    el("tr", el("th", { scope: "row" }, label), el("td", byteRow(relocation, when)), el("td", code(text)));
  return el(
    "div.worked",
    el(
      "div",
      el(
        "div.scrolls",
        el(
          "table.sides",
          side("In the object", "before", before.code),
          side("In the output", "after", after.code),
        ),
      ),
      note(code(type), " at ", code(address), method && `. Resolved: ${method}.`),
    ),
    relocation.arithmetic && arithmetic(relocation.arithmetic, relocation.field_size),
  );
}

/** The function or variable that holds an address in one node, or -1. */
function holderFinder(symbols, node) {
  const held = rowsWhere(symbols.count, (row) => symbols.node[row] === node);
  return (address) =>
    held.reduce((best, row) => {
      const offset = Number(address - symbols.address[row]);
      const isInside = offset >= 0 && (offset < symbols.size[row] || symbols.size[row] === 0);
      return isInside && (best < 0 || symbols.address[row] > symbols.address[best]) ? row : best;
    }, -1);
}

async function relocationsStep() {
  const [[symbols, nodes], relocations] = await Promise.all([
    tables("symbols", "nodes"),
    jsonBlob("relocations"),
  ]);
  const finderFor = once((node) => holderFinder(symbols, node));
  function nameAt(node, address, otherwise) {
    const holder = node >= 0 ? finderFor(node)(address) : -1;
    return nameCode(holder >= 0 ? spellings.at(holder) : otherwise, 60);
  }
  function row(relocation, index) {
    const user = nameAt(relocation.node, BigInt(relocation.address), relocation.section);
    const [node, offset] = relocation.unnamed_target ?? [-1, 0];
    const target = nameAt(node, (nodes.address[node] ?? 0n) + BigInt(offset), relocation.target);
    const summary = el(
      "span.use",
      el("span", user, el("span.note", " uses "), target),
      el("span.note", relocation.method),
    );
    return disclosure(summary, () => relocationDetails(relocation), index < OPEN_RELOCATIONS);
  }
  function fileCard([file, own], index) {
    const list = el("div");
    const more = paged(list, own, (each, at) => row(each, index < 2 ? at : Infinity), 12);
    return card([fileLink(file), el("span.note", ` ${plural(own.length, "relocation")} shown`)], list, more);
  }
  const cards = el("div");
  const more = paged(cards, [...groupBy(relocations, (each) => nodes.file[each.node])], fileCard, 6);
  const stub = link.isMachO ? "stub" : "PLT entry";
  return [
    lesson(
      [
        "The compiler could not know where anything would end up. Wherever code or data needs an address, it left a blank and a ",
        term("relocation"),
        ": a note that says which symbol's address goes there, and in what form. Now that everything has an address, the linker works out each value and writes it in.",
      ],
      [
        "Code mostly holds a distance, not an address, so that it works wherever it is loaded. The ",
        term("addend"),
        " is a constant from the compiler. It picks a place inside the target",
        !link.isMachO && /86/.test(link.facts.architecture)
          ? ", and is often −4 because the processor counts from the end of the instruction, 4 bytes past the start of the field."
          : ".",
      ],
      [
        "What a shared library defines has no address until the program runs. So the code goes through the ",
        term("GOT"),
        `, a table of addresses that the loader fills in, or calls a ${stub}, which jumps through that table.`,
      ],
    ),
    relocations.length ? [cards, more] : card("", note("This link has no relocations to show.")),
    note(
      "A record holds a sample of the relocations, which starts with the objects of the command line. Unwind tables and debug information are left out.",
    ),
  ];
}
