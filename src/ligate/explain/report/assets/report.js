// The page of one link.

async function startReport() {
  await openLink();
  const { output = "", format, architecture, type, size: fileSize } = link.facts;
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input.search, select"))
      return;
    event.preventDefault();
    const box = view.querySelector("input.search");
    if (box) box.focus();
    else location.hash = "#symbols";
  });
  await start(
    baseName(output),
    [`${format} ${architecture} ${type}`, fileSize && bytes(Number(fileSize))].filter(Boolean).join(" · "),
    [
      ["Size", "size"],
      ["Symbols", "symbols", "symbol", "file"],
      ["Step by step", "steps"],
    ],
    { size: sizeView, symbols: searchView, symbol: symbolView, file: fileView, steps: stepsView },
  );
}

busy(startReport());
