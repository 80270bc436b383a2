// The list of cases and its filters. The address is the only state: a control writes to it, and
// the list is drawn from it. Rows are made a page at a time, so their number costs nothing.

const PAGE = 50;
const [form, list, count, more, columns] =
  ["filters", "list", "count", "more", "columns"].map((id) => document.getElementById(id));
const controls = [...form.elements];
const searchTexts = new Map();
let waiting = [];

const view = () => new URLSearchParams(location.hash.slice(1));
const store = (parameters) => history.replaceState(null, "", `#${parameters}`);

function searchText(entry) {
  if (!searchTexts.has(entry)) {
    const said = new Set(entry.results.flatMap((result) => result.slice(2)));
    const parts = [entry.key, entry.name, ...entry.tags, ...entry.cites, entry.dossier?.yaml];
    searchTexts.set(entry, [...parts, ...[...said].map((n) => data.texts[n])].join("\n").toLowerCase());
  }
  return searchTexts.get(entry);
}

function matcher({ q = "", outcome, tag, disagree, changed }, shown) {
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  return (entry) =>
    shown.length > 0 &&
    (!disagree || entry.disagree) &&
    (!changed || entry.changed) &&
    (!tag || entry.tags.includes(tag)) &&
    (!outcome || shown.some((index) => entry.results[index][0] === outcome)) &&
    words.every((word) => searchText(entry).includes(word));
}

function shownBackends() {
  const chosen = view().get("backend");
  return [...data.backends.keys()].filter((index) => !chosen || data.backends[index] === chosen);
}

function rowOf(entry, shown) {
  const cells = shown.map((index) => {
    const [outcome] = entry.results[index];
    const who = html("span", { class: "who" }, `${data.backends[index]}: `);
    return html("span", { class: `mark ${outcome}` }, who, outcome);
  });
  const title = html("span", { class: "title" }, html("small", {}, entry.id), " ", html("span", { class: "name" }, entry.name));
  const row = html("details", { class: "case" }, html("summary", { class: "line" }, title, cells));
  const fill = () => row.children.length > 1 || row.append(caseBody(entry, view().get("backend")));
  if (entry.key === view().get("case")) {
    row.open = true;
    fill();
  }
  row.addEventListener("toggle", () => {
    const parameters = view();
    if (!row.isConnected) return;
    if (row.open) {
      fill();
      parameters.set("case", entry.key);
    } else if (parameters.get("case") === entry.key) {
      parameters.delete("case");
    }
    store(parameters);
  });
  return row;
}

function showMore() {
  const shown = shownBackends();
  const rows = waiting.splice(0, PAGE).map((entry) => rowOf(entry, shown));
  list.append(...rows);
  more.hidden = !waiting.length;
  more.textContent = `Show more (${waiting.length} left)`;
  return rows;
}

function draw() {
  const wanted = Object.fromEntries(view()), shown = shownBackends();
  waiting = data.cases.filter(matcher(wanted, shown));
  const opened = data.cases.find((entry) => entry.key === wanted.case);
  const unknown = controls.filter((c) => c.options && (wanted[c.name] ?? "") !== c.value).map((c) => c.name);
  if (wanted.case && !opened) unknown.push("case");
  count.textContent = [
    `${waiting.length} of ${data.cases.length} cases.`,
    ...unknown.map((name) => `This page has no ${name} "${wanted[name]}".`),
  ].join(" ");
  if (opened && !waiting.slice(0, PAGE).includes(opened)) {
    waiting = [opened, ...waiting.filter((entry) => entry !== opened)];
  }
  columns.replaceChildren(...["Case", ...shown.map((i) => data.backends[i])].map((t) => html("span", {}, t)));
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
    const target = list.querySelector("[open] > summary") ?? document.querySelector("#cases h2");
    target.focus({ preventScroll: true });
    target.parentElement.scrollIntoView();
  }
}

function followControls() {
  store(new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));
  draw();
}

form.addEventListener("input", followControls);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => showMore()[0].firstChild.focus());
addEventListener("hashchange", followAddress);
// A link to the view that is already shown changes no address, but must still lead there.
addEventListener("click", ({ target }) => target.closest("a")?.href === location.href && followAddress());
followAddress();
