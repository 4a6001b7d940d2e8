// The task grid and the session viewer. Results reach the document only as text nodes.
"use strict";

const OUTCOMES = ["fail", "pass", "excluded"];
const NO_SCORE = -Number.MAX_VALUE;
const CELLS_AT_ONCE = 1500;
const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function gridRows(tasks, sessions, scores) {
  const rows = tasks.map((name, task) => ({ name, task, cells: new Map() }));
  sessions.forEach(([task, variant, trial, outcome], position) => {
    const { cells } = rows[task];
    if (!cells.has(variant)) cells.set(variant, { fail: 0, pass: 0, excluded: 0, sum: 0, sessions: [] });
    cells.get(variant)[OUTCOMES[outcome]] += 1;
    cells.get(variant).sum += scores ? scores[position] ?? 0 : Number(OUTCOMES[outcome] === "pass");
    cells.get(variant).sessions.push({ trial, position, outcome: OUTCOMES[outcome] });
  });
  for (const row of rows) {
    const rates = [...row.cells.values()].map(meanScore).filter((mean) => mean > NO_SCORE);
    row.disagrees = new Set(rates).size > 1;
  }
  return rows;
}

function meanScore(cell) {
  return cell && cell.pass + cell.fail ? Number((cell.sum / (cell.pass + cell.fail)).toPrecision(12)) : NO_SCORE;
}

// `range` is that of the scores, if there are any. Its thirds colour the cells.
function cellButton(cell, label, range) {
  const graded = cell.pass + cell.fail;
  const level = range ? (meanScore(cell) - range[0]) / (range[1] - range[0]) : cell.pass / graded;
  const [low, high] = range ? [1 / 3, 2 / 3] : [0, 1];
  const kind = !graded ? "excluded" : level >= high ? "pass" : level > low ? "mixed" : "fail";
  const result = range ? meanScore(cell).toFixed(2) : `${cell.pass}/${graded}`;
  const text = (graded ? result : "") + (cell.excluded ? "!" : "");
  const button = element("button", kind, text);
  button.title = `${label}: ${cell.pass} passed, ${cell.fail} failed, ${cell.excluded} excluded`;
  button.ariaLabel = button.title;
  button.tabIndex = -1;
  return button;
}

function diffView(patch) {
  const kinds = [[/^(diff |index |--- |\+\+\+ |@@)/, "heading"], [/^\+/, "added"], [/^-/, "removed"]];
  const lines = patch.replace(/\n$/, "").split("\n");
  const kindOf = (line) => kinds.find(([pattern]) => pattern.test(line))?.[1];
  return element("pre", "diff", ...lines.map((line) => element("span", kindOf(line), line)));
}

function stepView([kind, title, body]) {
  const className = `step ${{ guard: "guard", "tool failed": "failed" }[kind] ?? ""}`;
  const heading = [element("b", "", kind), ` ${title || body.split("\n", 1)[0].slice(0, 200)}`];
  const text = body ? [element("pre", "", body)] : [];
  return element("details", className, element("summary", "", ...heading), ...text);
}

function detailsView(details) {
  const facts = details.facts.flatMap(([name, text]) => [element("dt", "", name), element("dd", "", text)]);
  if (!details.steps) return [element("dl", "", ...facts)];
  const none = () => element("p", "muted", "None.");
  return [
    element("dl", "", ...facts),
    element("h3", "", "Steps"),
    ...(details.steps.length ? details.steps.map(stepView) : [none()]),
    element("h3", "", "Patch"),
    details.patch ? diffView(details.patch) : none(),
    element("h3", "", "Test log"),
    details.log ? element("pre", "", details.log) : none(),
  ];
}

function explore([tasks, variants, sessions, scores, firstLines]) {
  let details;
  const rows = gridRows(tasks, sessions, scores);
  const range = scores?.reduce(([low, high], score) => [Math.min(low, score), Math.max(high, score)], [0, 1]);
  const grid = byId("grid");
  const dialog = byId("sessions");
  const pickers = [...dialog.querySelectorAll("select")];
  const page = Math.max(20, Math.floor(CELLS_AT_ONCE / variants.length));
  // The history entry outlives a refresh, so a page that reloads itself keeps its place.
  const view = history.state ?? { find: "", disagree: false, sort: -1, descending: false, limit: page };

  function change(changes, draw) {
    history.replaceState(Object.assign(view, changes), "");
    draw?.();
  }

  function drawGrid() {
    const wanted = view.find.toLowerCase();
    const key = (row) => (view.sort < 0 ? row.task : meanScore(row.cells.get(view.sort)));
    const matching = rows
      .filter((row) => `${row.name}\n${firstLines[row.task]}`.toLowerCase().includes(wanted) && (row.disagrees || !view.disagree))
      .sort((a, b) => (key(a) - key(b)) * (view.descending ? -1 : 1));
    const shown = matching.slice(0, view.limit);
    grid.tBodies[0].replaceChildren(...shown.map(rowView));
    grid.querySelector("tbody button")?.removeAttribute("tabindex");
    [...grid.tHead.rows[0].cells].forEach((heading, column) => {
      heading.ariaSort = column - 1 !== view.sort ? null : view.descending ? "descending" : "ascending";
    });
    const partial = shown.length < matching.length;
    byId("shown").textContent =
      `${matching.length} of ${rows.length} tasks` + (partial ? `, ${shown.length} shown` : "");
    byId("more").hidden = !partial;
  }

  function rowView(row) {
    const heading = element("th", "", row.name);
    heading.scope = "row";
    if (firstLines[row.task]) {
      heading.append(Object.assign(element("small", "", firstLines[row.task]), { title: firstLines[row.task] }));
    }
    const cells = variants.map((name, variant) => {
      if (!row.cells.has(variant)) return element("td");
      const button = cellButton(row.cells.get(variant), `${row.name}, ${name}`, range);
      const beside = variant ? "0" : variants.length > 1 ? "1" : "";
      button.onclick = () => change({ task: row.name, trial: null, panes: [`${variant}`, beside] }, drawSessions);
      return element("td", "", button);
    });
    return element("tr", "", heading, ...cells);
  }

  function drawSessions() {
    const row = rows.find(({ name }) => name === view.task);
    details ??= JSON.parse(byId("details").textContent);
    byId("task").textContent = row.name;
    pickers.forEach((picker, side) => {
      picker.value = view.panes[side];
      const panel = picker.closest(".pane").lastElementChild;
      panel.replaceChildren(...(picker.value ? trialViews(row, Number(picker.value)) : []));
    });
    if (!dialog.open) dialog.showModal();
  }

  function trialViews(row, variant) {
    const own = (row.cells.get(variant)?.sessions ?? []).sort((a, b) => a.trial - b.trial);
    if (!own.length) return [element("p", "muted", "No session.")];
    const asked = variant === Number(view.panes[0]) && own.find(({ trial }) => `${trial}` === view.trial);
    const first = asked || (own.find((session) => session.outcome !== "pass") ?? own[0]);
    return own.map((session) => {
      const tone = { pass: "good", fail: "bad", excluded: "warn" }[session.outcome];
      const summary = element("summary", tone, `Trial ${session.trial}: ${session.outcome}`);
      const trial = element("details", "trial", summary);
      trial.open = session === first;
      if (details[session.position]) {
        trial.append(...detailsView(details[session.position]));
      } else if (byId("left-out")) {
        const name = element("code", "", `${row.name}/${variants[variant]}/${session.trial}`);
        trial.append(element("p", "", "Not in this page. `fairtrial show` prints the session ", name));
      }
      return trial;
    });
  }

  function moveFocus(event) {
    const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    let cell = event.target.closest("td");
    if (!move || !cell) return;
    event.preventDefault();
    do {
      cell = grid.rows[cell.parentNode.rowIndex + move[0]]?.cells[cell.cellIndex + move[1]];
    } while (cell && !cell.firstChild);
    if (cell?.tagName !== "TD") return;
    event.target.tabIndex = -1;
    cell.firstChild.tabIndex = 0;
    cell.firstChild.focus();
  }

  const headings = ["task", ...variants].map((name, column) => {
    const button = element("button", "", name);
    button.title = `Sort by ${name}`;
    button.onclick = () =>
      change({ sort: column - 1, descending: view.sort === column - 1 && !view.descending }, drawGrid);
    return Object.assign(element("th", "", button), { scope: "col" });
  });
  grid.tHead.append(element("tr", "", ...headings));
  grid.classList.toggle("wide", variants.join("  ").length > 110);
  grid.onkeydown = moveFocus;
  pickers.forEach((picker) => {
    picker.append(...variants.map((name, variant) => new Option(name, variant)));
    picker.onchange = () => change({ panes: pickers.map(({ value }) => value) }, drawSessions);
  });
  for (const link of document.querySelectorAll(".links button")) {
    const [task, ...sides] = ["task", "variant", "beside"].map((key) => link.dataset[key].trim().replace(/\s+/g, " "));
    const panes = sides.map((name) => `${variants.indexOf(name)}`);
    link.onclick = () => change({ task, panes, trial: link.dataset.trial }, drawSessions);
  }
  dialog.onclose = () => change({ panes: null });
  byId("find").value = view.find;
  byId("find").oninput = (event) => change({ find: event.target.value }, drawGrid);
  byId("disagree").checked = view.disagree;
  byId("disagree").onchange = (event) => change({ disagree: event.target.checked }, drawGrid);
  byId("more").onclick = () => change({ limit: view.limit + page }, drawGrid);
  drawGrid();
  if (view.panes) drawSessions();
}

if (byId("data")) explore(JSON.parse(byId("data").textContent));
