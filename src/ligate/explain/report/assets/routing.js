// The part of the address after `#` names the view, so the browser's history and bookmarks work.

const view = document.getElementById("view");
let views = {};
let latestDrawing = 0;

/** `views` maps the first word of an address to a function of the others. Tabs are `[label, word…]`. */
function start(title, subtitle, tabs, allViews) {
  views = allViews;
  document.title = `${title} – Ligate report`;
  fill(document.getElementById("title"), title);
  fill(document.getElementById("subtitle"), subtitle);
  const tab = ([label, ...words]) => el("a", { href: `#${words[0]}`, "data-views": words.join(" ") }, label);
  fill(document.getElementById("tabs"), tabs.map(tab));
  addEventListener("hashchange", () => busy(draw(true)));
  watchTheme();
  return draw(false);
}

async function draw(hasMoved) {
  const drawing = ++latestDrawing;
  let [name, ...words] = location.hash.slice(1).split("/");
  if (!Object.hasOwn(views, name)) [name, words] = [Object.keys(views)[0], []];
  const contents = await views[name](...words);
  if (drawing !== latestDrawing) return;
  for (const tab of document.getElementById("tabs").children) {
    if (tab.dataset.views.split(" ").includes(name)) tab.setAttribute("aria-current", "page");
    else tab.removeAttribute("aria-current");
  }
  releaseCharts(view);
  fill(view, contents);
  if (hasMoved) scrollTo(0, 0);
  (view.querySelector("[data-focus]") ?? (hasMoved ? view : null))?.focus({ preventScroll: true });
  await drawCharts(view);
}

/** Replaces a part of the view, which can hold charts. */
function redraw(holder, contents) {
  releaseCharts(holder);
  fill(holder, contents);
  busy(drawCharts(holder));
}

/** The row that a word of the address names, or -1. */
const rowIn = (word, length) => (/^\d+$/.test(word) && Number(word) < length ? Number(word) : -1);
const notFound = () => note("This report has nothing at that address.");

function watchTheme() {
  const button = document.getElementById("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  function apply(isDark) {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    button.textContent = isDark ? "Light" : "Dark";
    button.setAttribute("aria-label", `Use the ${button.textContent.toLowerCase()} theme`);
    releaseCharts(view);
    busy(drawCharts(view));
  }
  apply(system.matches);
  system.addEventListener("change", () => apply(system.matches));
  button.addEventListener("click", () => apply(document.documentElement.dataset.theme !== "dark"));
}

/** Steps are `[label, href]`, of which the last is the present place. Escape leads to the one before. */
function breadcrumbs(steps) {
  const step = ([label, href], index) =>
    index === steps.length - 1
      ? el("b", label)
      : el("a", { href, rel: index === steps.length - 2 && "up" }, label);
  return el("nav.crumbs", { "aria-label": "Zoom" }, joined(steps.map(step), " › "));
}

addEventListener("keydown", (event) => {
  if (event.key === "Escape") view.querySelector("a[rel=up]")?.click();
});
