// The tabs, the list and the player. Users' text enters the document only as text nodes.

const byId = id => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const PAGE = 100;
// order: the rows that pass the filter, sorted. place: the chosen position in it.
const state = { section: null, order: [], place: 0, sort: null, views: [], charts: [], playing: null };

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}
const columnNamed = wanted => state.section.columns.find(({ name }) => name === wanted)?.values;
const card = (caption, content) => element("figure", {}, element("figcaption", { title: caption }, caption), content);
const grid = rows => element("table", {}, ...rows.map(cells => element("tr", {}, ...cells)));

function cell(value, alert = false) {
  const number = typeof value === "number";
  const text = number ? rounded(value) : value === true ? "yes" : value === false ? "no" : String(value ?? "");
  return element("td", { className: `${number ? "number" : ""} ${alert ? "alert" : ""}`, title: text }, text);
}

function openSection(index) {
  const section = state.section = report.sections[index];
  [...byId("tabs").children].forEach((tab, n) => tab.ariaCurrent = n === index);
  byId("note").textContent = section.note;
  byId("filter").value = "";
  byId("viewer").hidden = !section.panels.length;
  byId("down").checked ||= section.panels.some(({ clips }) => clips.boxes);
  state.sort = null;
  showMetrics(section.metrics);
  arrange();
}

function showMetrics({ classes, confusion, ...others }) {
  const scalars = Object.entries(others).filter(([, value]) => typeof value !== "object");
  const cards = [];
  if (scalars.length) cards.push(card("Scores", grid(scalars.map(([name, value]) => [cell(name.replaceAll("_", " ")), cell(value)]))));
  if (confusion) {
    const heads = classes.map(name => element("th", {}, element("div", { className: "upright" }, name)));
    const rows = confusion.map((counts, row) => {
      const total = counts.reduce((a, b) => a + b) || 1, cells = counts.map(count => cell(count));
      cells.forEach((each, column) => each.style.background = css([...COLOURS.track, 0.75 * counts[column] / total]));
      return [element("th", {}, classes[row]), ...cells];
    });
    cards.push(card("Given (rows) and found", grid([...rows, [element("th"), ...heads]])));
  }
  byId("metrics").replaceChildren(...cards);
}

function arrange() {
  const { columns } = state.section, wanted = byId("filter").value.toLowerCase();
  const passes = row => columns.some(({ values }) => typeof values[row] === "string" && values[row].toLowerCase().includes(wanted));
  state.order = [...(columns[0]?.values.keys() ?? [])].filter(row => !wanted || passes(row));
  if (state.sort) {
    const { column: { values }, sign } = state.sort, { compare } = new Intl.Collator(undefined, { numeric: true });
    const before = (a, b) => (a === null) - (b === null) || sign * (typeof a === "string" ? compare(a, b) : a - b);
    state.order.sort((a, b) => before(values[a], values[b]));
  }
  byId("head").replaceChildren(...columns.map(column => {
    const sign = state.sort?.column === column ? state.sort.sign : 0;
    return element("th", {
      className: column.values.some(value => typeof value === "number") ? "number" : "",
      ariaSort: ["descending", "none", "ascending"][sign + 1],
      onclick() { state.sort = { column, sign: -sign || 1 }; arrange(); },
    }, column.name.replaceAll("_", " "));
  }));
  choose(0);
}

function choose(place) {
  const { order, section: { columns } } = state;
  state.place = Math.max(0, Math.min(place, order.length - 1));
  const start = state.place - state.place % PAGE, rows = order.slice(start, start + PAGE);
  const given = columnNamed("given label");
  const alarming = (name, value, row) => name === "label" ? (given?.[row] ?? value) !== value : name === "verdict" && value === "unreliable";
  byId("rows").replaceChildren(...rows.map((row, k) => element("tr",
    { ariaSelected: start + k === state.place, onclick: () => choose(start + k) },
    ...columns.map(({ name, values }) => cell(values[row], alarming(name, values[row], row))))));
  byId("rows").children[state.place - start]?.scrollIntoView({ block: "nearest" });
  byId("range").textContent = rows.length ? `${start + 1}\u2013${start + rows.length} of ${order.length}` : "no rows";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE >= order.length;
  show(order[state.place]);
}

/** Set up the panels and cards of a row. Each view maps the slider's share of the time to its own frame. */
function show(row) {
  const { panels, details } = row === undefined ? { panels: [], details: {} } : state.section;
  const between = (first, last) => share => first + share * (last - first);
  const views = state.views = panels.map(({ caption, clips, index }) => {
    const clip = unpack(clips, index[row]);
    const title = caption + (clip.name ? `: ${clip.name}` : "") + (clip.label === null ? "" : ` (${clip.label})`);
    return { clip, title, canvas: element("canvas"), frame: between(clip.frames[0], clip.frames.at(-1)) };
  });
  const cards = [], charts = state.charts = [];
  const chart = (caption, xs, ys, marker = () => null) => {
    const canvas = element("canvas");
    charts.push(share => drawCurve(canvas, xs, ys, marker(share)));
    cards.push(card(caption, canvas));
  };
  if (details.span?.[row].every(Number.isFinite)) {
    views[1].frame = between(...details.span[row]);
    views[1].clip = excerpt(views[1].clip, ...details.span[row], columnNamed("track")?.[row]);
  }
  if (details.warp) {
    views[1].frame = share => interpolate(...details.warp[row], views[0].frame(share));
    chart("Source frame by target frame", ...details.warp[row], views[0].frame);
  }
  if (details.matrix) views[0].ghost = transformed(views[1].clip, details.matrix[row]);
  if (details.curve) chart("Best cost by iteration", [...details.curve[row].keys()], details.curve[row]);
  if (details.chances) {
    cards.push(card("Probabilities", grid(details.chances[row].map((value, k) =>
      [cell(details.classes[details.likeliest[row][k]]), element("td", {}, element("meter", { value })), cell(value)]))));
  }
  byId("caution").textContent = columnNamed("caution")?.[row] ?? "";
  byId("panels").replaceChildren(...views.map(view => card(view.title, view.canvas)));
  byId("details").replaceChildren(...cards);
  showLegend(views);
  paint();
}

function showLegend(views) {
  const tracks = views.flatMap(view => view.clip.tracks), shaded = tracks.some(track => track.shaded);
  const entries = [
    [shaded, "\u25cf", css(COLOURS.participant), "takes part"],
    [shaded, "\u25cf", css(COLOURS.other), "does not"],
    [tracks.some(track => track.wrong), "\u25cb", "#d6453d", "differs from the given flag"],
    [views[1]?.clip.picked, "\u25cf", css(COLOURS.participant), "the matching track"],
    [views[0]?.ghost, "\u25cb", "var(--ink)", "the source, aligned"],
  ];
  byId("legend").replaceChildren(...entries.filter(([shown]) => shown).map(([, mark, colour, text]) =>
    element("span", {}, element("i", { style: `color: ${colour}` }, mark), text)));
}

function paint() {
  const share = byId("time").valueAsNumber;
  const [trails, ids, down] = ["trails", "ids", "down"].map(id => byId(id).checked);
  for (const { canvas, clip, frame, ghost } of state.views) {
    const plane = axes(canvas, clip.bounds, { equal: true, down });
    drawClip(plane, clip, frame(share), { trails, ids });
    if (ghost) drawClip(plane, ghost, state.views[1].frame(share), { trails, ghost: true });
  }
  state.charts.forEach(draw => draw(share));
  byId("frame").textContent = state.views.length ? `frame ${+state.views[0].frame(share).toFixed(1)}` : "";
}

/** Play in a loop at ten frames a second, but in no less than 2 and no more than 20 seconds. */
function play(on) {
  clearInterval(state.playing);
  byId("play").textContent = on ? "Pause" : "Play";
  let last = performance.now();
  state.playing = on && setInterval(() => {
    const duration = 100 * Math.min(Math.max(state.views[0]?.clip.frames.length ?? 0, 20), 200), now = performance.now();
    byId("time").value = (byId("time").valueAsNumber + (now - last) / duration) % 1;
    last = now;
    paint();
  }, 25);
}

document.title = byId("title").textContent = report.title;
byId("tabs").append(...report.sections.map(({ title }, n) => element("button", { onclick: () => openSection(n) }, title)));
byId("tabs").hidden = report.sections.length < 2;
byId("filter").oninput = arrange;
byId("previous").onclick = () => choose(state.place - state.place % PAGE - PAGE);
byId("next").onclick = () => choose(state.place - state.place % PAGE + PAGE);
byId("play").onclick = () => play(!state.playing);
byId("time").oninput = () => { play(false); paint(); };
byId("trails").onchange = byId("ids").onchange = byId("down").onchange = onresize = paint;
onkeydown = event => {
  const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (move) choose(state.place + move);
  else if (event.key === " " && !event.target.matches?.("button, input:not([type=range])")) play(!state.playing);
  else return;
  event.preventDefault();
};
if (report.sections.length) openSection(0);
