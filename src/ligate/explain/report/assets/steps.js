// The link, step by step.

const STEPS = [
  ["Inputs", "Read the inputs", inputsStep],
  ["Symbols", "Merge the symbol tables", symbolsStep],
  ["Candidates", "Choose among definitions", candidatesStep],
  ["Sections", "Merge the sections and give them addresses", sectionsStep],
  ["Relocations", "Fill in the addresses", relocationsStep],
  ["Segments", "Tell the loader what to do", segmentsStep],
];

async function stepsView(word) {
  const step = Math.max(rowIn(word, STEPS.length + 1), 1) - 1;
  const [, title, contents] = STEPS[step];
  const tab = ([label], index) =>
    el(
      "a",
      { href: `#steps/${index + 1}`, "aria-current": index === step && "step" },
      el("span", `${index + 1}`),
      label,
    );
  const neighbour = (index, rel, text) =>
    STEPS[index] ? el("a.button", { href: `#steps/${index + 1}`, rel }, text(STEPS[index][1])) : el("span");
  return [
    el("nav.steps", { "aria-label": "Steps" }, STEPS.map(tab)),
    el("h2", title),
    await contents(),
    el(
      "div.spread",
      neighbour(step - 1, "prev", (text) => `← ${text}`),
      neighbour(step + 1, "next", (text) => `${text} →`),
    ),
  ];
}
