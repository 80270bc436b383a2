// The list of cases and its filters. The address is the only state: a control writes to it, and
// the list is drawn from it. Rows are made a page at a time, so their number costs nothing.

const PAGE = 50, STANDARD = /\bcep[ -]?0*(\d+)(?![\w-])/g, UNEXPECTED = ["fail", "xpass", "error"];
const [form, list, count, more, columns] =
  ["filters", "list", "count", "more", "columns"].map((id) => document.getElementById(id));
const controls = [...form.elements];
const total = data.cases.filter((entry) => entry.results).length;
const searchTexts = new Map();
let waiting = [];

const view = () => new URLSearchParams(location.hash.slice(1));
const store = (parameters) => history.replaceState(null, "", `#${parameters}`);
const isNamed = (entry, name) => name === entry.key || name === entry.id;
const filtersOf = (parameters) => new URLSearchParams([...parameters].filter(([key]) => key !== "case" && key !== "show"));

function searchText(entry) {
  if (!searchTexts.has(entry)) {
    const said = new Set((entry.results ?? []).flatMap((result) => result.slice(3)));
    const parts = [
      entry.key, entry.name, ...entry.tags, ...entry.tags.map((tag) => data.titles[tag]),
      ...entry.cites, ...entry.cites.map((id) => data.clauses[id]?.text),
      entry.dossier?.yaml, ...(entry.dossier?.why ?? []), ...[...said].map((number) => data.texts[number]),
    ];
    searchTexts.set(entry, parts.join("\n").toLowerCase());
  }
  return searchTexts.get(entry);
}

// A case that only the baseline has is listed only among the changes.
function matcher({ q = "", backend, outcome, tag, disagree, change, changed }) {
  const standards = [...q.toLowerCase().matchAll(STANDARD)].map(([, number]) => `CEP ${number}`);
  const words = q.toLowerCase().replace(STANDARD, " ").split(/\s+/).filter(Boolean);
  const isChosen = (name) => !backend || name === backend;
  const hasOutcome = ([status, grade], index) =>
    isChosen(data.backends[index]) && (grade === outcome || data.outcomes[outcome]?.includes?.(status));
  const hasChange = (each) => isChosen(each.backend) && (!change || each.kind === change);
  return (entry) =>
    (!backend || data.backends.includes(backend)) &&
    (change === "not run" ? !entry.results && !entry.changed.length
      : change || changed ? entry.changed.some(hasChange) : entry.results) &&
    (!disagree || entry.disagree) &&
    [tag, ...standards].every((each) => !each || entry.tags.includes(each)) &&
    (!outcome || entry.results?.some(hasOutcome)) &&
    words.every((word) => searchText(entry).includes(word));
}

function cellOf(entry, backend, index, chosen) {
  const change = entry.changed.find((each) => each.backend === backend);
  const [outcome, grade] = entry.results?.[index] ?? [change ? "gone" : "not run", "gone"];
  const framed = data.baseline ? change : UNEXPECTED.includes(outcome);
  const classes = ["mark", grade, framed && "framed", backend === chosen && "chosen"].filter(Boolean);
  return html("span", { class: classes.join(" "), title: `${backend}: ${wordFor(outcome)}${change ? ` (${change.kind})` : ""}` },
    html("span", { class: "spoken" }, `${backend}: `), html("span", { class: "word" }, wordFor(outcome)));
}

function rowOf(entry, parameters, room) {
  const chosen = parameters.get("backend");
  const title = html("span", { class: "title" }, html("small", {}, entry.id), " ", html("span", { class: "name" }, entry.name));
  const cells = data.backends.map((backend, index) => cellOf(entry, backend, index, chosen));
  const row = html("details", { class: "case" }, html("summary", { class: "line" }, title, cells));
  const fill = () => row.children.length > 1 || row.append(caseBody(entry, chosen, room));
  row.open = parameters.getAll("case").some((name) => isNamed(entry, name));
  if (row.open) fill();
  row.addEventListener("toggle", () => {
    const now = view(), names = now.getAll("case"), others = names.filter((name) => !isNamed(entry, name));
    if (row.open) fill();
    if (!row.isConnected || row.open === others.length < names.length) return;
    now.delete("case");
    for (const name of row.open ? [...others, entry.key] : others) now.append("case", name);
    store(now);
  });
  return row;
}

function showMore() {
  const parameters = view(), room = document.querySelector("main").clientWidth - 16;
  const rows = waiting.splice(0, PAGE).map((entry) => rowOf(entry, parameters, room));
  list.append(...rows);
  more.hidden = !waiting.length;
  return rows;
}

function draw() {
  const parameters = view(), wanted = Object.fromEntries(parameters), names = parameters.getAll("case");
  waiting = data.cases.filter(matcher(wanted));
  const missing = [
    ...controls.filter((c) => c.options && (wanted[c.name] ?? "") !== c.value).map((c) => [c.name, wanted[c.name]]),
    ...names.filter((name) => !data.cases.some((entry) => isNamed(entry, name))).map((name) => ["case", name]),
  ];
  const link = (number, filters) => html("a", { class: "count", href: `#${filters}&show=cases` }, String(number));
  count.replaceChildren(link(waiting.length, filtersOf(parameters)), " of ", link(total, "q="), " cases.",
    ...missing.map(([what, name]) => ` This page has no ${what} "${name}".`));
  const first = new Set(waiting.slice(0, PAGE));
  const opened = data.cases.filter((entry) => names.some((name) => isNamed(entry, name)));
  if (!opened.every((entry) => first.has(entry))) waiting = [...new Set([...opened, ...waiting])];
  data.backends.forEach((name, index) => columns.children[index + 1].classList.toggle("chosen", name === wanted.backend));
  list.replaceChildren();
  showMore();
}

function followAddress() {
  const parameters = view();
  for (const control of controls) {
    if (control.type === "checkbox") control.checked = Boolean(parameters.get(control.name));
    else control.value = parameters.get(control.name) ?? "";
  }
  draw();
  if (parameters.size) {
    const section = document.getElementById(parameters.get("show")) ?? document.getElementById("cases");
    const target = list.querySelector(".case[open] > summary") ?? section.querySelector("h2") ?? section;
    target.focus({ preventScroll: true });
    target.parentElement.scrollIntoView();
    if (target.tagName === "SUMMARY") scrollBy(0, target.getBoundingClientRect().top - columns.offsetHeight);
  }
}

// An open case stays open for as long as it matches.
function followControls() {
  const parameters = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  const matches = matcher(Object.fromEntries(parameters));
  for (const name of view().getAll("case")) {
    if (data.cases.some((entry) => isNamed(entry, name) && matches(entry))) parameters.append("case", name);
  }
  store(parameters);
  draw();
}

form.addEventListener("input", followControls);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => showMore()[0].firstChild.focus());
addEventListener("hashchange", followAddress);
// A link to the view that is already shown changes no address, but must still lead there.
addEventListener("click", ({ target }) => target.closest("a")?.href === location.href && followAddress());
followAddress();
