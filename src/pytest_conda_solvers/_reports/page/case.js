// What a case opens to.

function resultOf(packed, backend) {
  const [outcome, grade, seconds, state, answer, report] = packed;
  return {
    backend, outcome, grade, seconds,
    records: state === null ? null : data.texts[state].split("\n").filter(Boolean),
    answer: data.texts[answer],
    report: data.texts[report],
    same: [outcome, state, answer, report].join(),
  };
}

const resultsOf = (entry) => (entry.results ?? []).map((each, index) => resultOf(each, data.backends[index]));
const wordFor = (outcome) => data.words[outcome] ?? outcome;
const part = (title, ...children) => html("section", {}, html("h3", {}, title), ...children);
const note = (text) => text && html("p", { class: "note" }, text);

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return [...groups.values()];
}

function card({ grade, outcome, records, answer, report }, title, line) {
  const shown = records ? (records.length ? records.map(line) : ["an empty environment"]) : [answer && line(answer)];
  return html("div", { class: `card ${grade}` },
    html("h4", {}, html("span", { class: "mark" }, wordFor(outcome)), ` ${title}`),
    html("pre", { class: "records" }, shown),
    report !== answer && report && html("pre", { class: "code" }, report));
}

// Backends with the same result share a card.
function answersPart(expected, results) {
  const states = results.filter((each) => each.records).map((each) => new Set(each.records));
  const isOdd = (text) => states.some((state) => state.has(text)) && !states.every((state) => state.has(text));
  const line = (text) => html("span", {}, `${isOdd(text) ? "≠" : " "} ${text}`);
  const timed = ({ backend, seconds }) => (seconds === null ? backend : `${backend} (${Math.round(seconds * 1000)} ms)`);
  const cards = grouped(results, (each) => each.same).map((alike) => card(alike[0], alike.map(timed).join(", "), line));
  return part("Answers",
    note(results.some((each) => each.records?.some(isOdd)) && "≠ marks a record that another backend's answer lacks."),
    html("div", { class: "answers" },
      expected && html("div", { class: "card" }, html("h4", {}, "Expected"), html("pre", {}, expected)), cards));
}

// The baseline's answer beside the new one, once for all backends that changed alike.
function changesPart(entry, results) {
  const pairs = entry.changed.map((change) => ({
    change,
    before: change.earlier && resultOf(change.earlier, change.backend),
    now: results.find((each) => each.backend === change.backend),
  }));
  const shown = grouped(pairs, ({ before, now, change }) => [before?.same, now?.same, change.why].join(";")).map((alike) => {
    const { change, before, now } = alike[0];
    const side = (result, other, title, tag, sign) => {
      const lacks = (text) => other && !(other.records ?? [other.answer]).includes(text);
      const line = (text) => html(lacks(text) ? tag : "span", {}, `${lacks(text) ? sign : " "} ${text}`);
      return result ? card(result, title, line) : html("div", { class: "card" }, html("h4", {}, `Not ${title}`));
    };
    const remarks = [change.why, change.edited && "the case itself was edited"].filter(Boolean);
    return [
      html("p", {}, html("b", {}, alike.map((pair) => pair.change.backend).join(", ")), `: ${[change.kind, ...remarks].join(", ")}`),
      html("div", { class: "answers pair" },
        side(before, now, "in the baseline", "del", "−"), side(now, before, "in this run", "ins", "+")),
    ];
  });
  return part("Against the baseline",
    html("p", { class: "note" }, html("del", {}, "− only in the baseline"), " ", html("ins", {}, "+ only in this run")),
    shown.flat());
}

// It starts at the chosen backend, or else at the first one with something to show.
function commandPart(entry, results, chosen) {
  const first =
    results.find((each) => each.backend === chosen) ??
    results.find((each) => entry.changed.some((change) => change.backend === each.backend)) ??
    results.find((each) => !["pass", "skip"].includes(each.grade));
  const select = html("select", { "aria-label": "Backend of the command" },
    html("option", { value: "" }, "all backends"), data.backends.map((name) => html("option", { value: name }, name)));
  const [code, copy] = [html("code", { class: "code" }), html("button", { type: "button" })];
  const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
  const write = () => {
    const solvers = (select.value ? [select.value] : data.backends).map((name) => quoted(`--solver=${name}`));
    code.textContent = ["conda-solver-tests compare", entry.dossier.reference, ...solvers, data.options].join(" ").trim();
    copy.textContent = "Copy";
  };
  select.value = first?.backend ?? "";
  select.addEventListener("change", write);
  // navigator.clipboard is missing from a page that is served without TLS.
  copy.addEventListener("click", () => {
    getSelection().selectAllChildren(code);
    copy.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  });
  write();
  return html("div", { class: "command" }, code, select, copy);
}

function clausesPart(cites) {
  return html("ul", { class: "clauses" }, cites.map((id) => {
    const clause = data.clauses[id];
    if (!clause) return html("li", {}, id);
    return html("li", {}, html("a", { href: clause.url, rel: "noreferrer" }, id), ` (${clause.level}): ${clause.text} `,
      html("small", {}, `${clause.standard}, ${data.titles[clause.standard]}`));
  }));
}

function whyPart({ why, conflict, step }, room) {
  return part(step ? `Why step ${step} is refused` : "Why it is refused",
    html("div", { class: "conflict-view" },
      html("ul", { class: "why" }, why.map((line) => html("li", {}, line))),
      conflict?.nodes.length && figureOf(conflict, room)));
}

function graphPart({ graph, conflict, problem, step }, room) {
  if (!graph?.nodes.length) return html("p", {}, problem ?? "The request reaches no package.");
  const title = html("summary", {}, html("h3", {}, step ? `Dependencies in step ${step}` : "Dependencies"));
  return html("details", conflict ? { class: "whole" } : { class: "whole", open: "" }, title, figureOf(graph, room));
}

function caseBody(entry, backend, room) {
  const { dossier } = entry, results = resultsOf(entry);
  const fact = (label, value) => value && html("p", {}, html("b", {}, `${label}: `), value);
  const lost = entry.results
    ? `The case ${entry.key} was not found as it was when these results were stored.`
    : `The case ${entry.key} is in the baseline, and not in this run.`;
  const source = dossier?.link ? html("a", { href: dossier.link, rel: "noreferrer" }, dossier.source) : dossier?.source;
  return html("div", { class: "body" },
    html("p", {}, dossier ? dossier.description : lost),
    clausesPart(entry.cites),
    dossier && commandPart(entry, results, backend),
    entry.changed.length && changesPart(entry, results),
    dossier?.why && whyPart(dossier, room),
    results.length && answersPart(dossier?.expected, results),
    dossier && graphPart(dossier, room),
    part("The case",
      fact("Rule", dossier?.rule), fact("Source", source), fact("File", dossier?.place), fact("Tags", entry.tags.join(", ")),
      dossier && html("pre", { class: "code yaml" }, dossier.yaml)));
}
