// Charts, which Plotly draws.

/** Plotly reads tags and entities in labels and tooltips, `%{…}` in some, and `$…$` as TeX. */
const chartText = (text) => text.replace(/[&<>%$]/g, (letter) => `&#${letter.charCodeAt(0)};`);

/** Plotly takes no CSS variables. */
function resolved(color) {
  const variable = /^var\((.*)\)$/.exec(color);
  return variable ? getComputedStyle(document.documentElement).getPropertyValue(variable[1]).trim() : color;
}

/** An element that gets its chart once it is in the page. `describe()` gives the trace; `finish(element)` follows. */
function chart(kind, label, describe, finish = () => {}) {
  const element = el(`div.chart.${kind}`, { role: "img", "aria-label": label });
  element.draw = async () => {
    const family = getComputedStyle(document.body).fontFamily;
    const layout = {
      margin: { l: 0, r: 0, t: kind === "treemap" ? 0 : 8, b: kind === "treemap" ? 0 : 8 },
      paper_bgcolor: "rgba(0,0,0,0)",
      font: { family, size: 13, color: resolved("var(--text)") },
      hoverlabel: {
        align: "left",
        bgcolor: resolved("var(--card)"),
        bordercolor: resolved("var(--muted)"),
        font: { family, size: 13, color: resolved("var(--text)") },
      },
    };
    const trace = await describe();
    if (!element.isConnected) return;
    element.drawnWidth = element.clientWidth;
    await Plotly.newPlot(element, [trace], layout, { displayModeBar: false });
    if (element.data) await finish(element); // unless it was released meanwhile
  };
  return element;
}

function drawCharts(holder) {
  return Promise.all([...holder.querySelectorAll(".chart")].map((each) => each.draw()));
}

function releaseCharts(holder) {
  holder.querySelectorAll(".chart").forEach((each) => Plotly.purge(each));
}

addEventListener("resize", () => {
  const stale = [...document.querySelectorAll(".chart")].filter(
    (each) => each.drawnWidth !== each.clientWidth,
  );
  stale.forEach((each) => busy(each.draw()));
});

/** Ends are `{name, color}`, and flows `{source, target, size}`, which name ends by their places. */
function flowChart(label, ends, flows) {
  const faded = (color) => `rgba(${[1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16))},0.5)`;
  return chart("flows", label, () => ({
    type: "sankey",
    arrangement: "fixed",
    textfont: { shadow: "none" },
    node: {
      label: ends.map((each) => chartText(cut(each.name, 34))),
      color: ends.map((each) => resolved(each.color)),
      line: { width: 0 },
      pad: 17,
      thickness: 14,
      hoverinfo: "skip",
    },
    link: {
      source: flows.map((each) => each.source),
      target: flows.map((each) => each.target),
      value: flows.map((each) => each.size),
      color: flows.map((each) => faded(resolved(ends[each.source].color))),
      customdata: flows.map((each) =>
        chartText(`${ends[each.source].name} → ${ends[each.target].name}: ${bytes(each.size)}`),
      ),
      hovertemplate: "%{customdata}<extra></extra>",
    },
  }));
}
