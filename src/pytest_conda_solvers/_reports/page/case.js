// What a case opens to.

function resultsOf(entry) {
  return entry.results.map(([outcome, seconds, state, answer, report], index) => ({
    index,
    backend: data.backends[index],
    outcome,
    seconds,
    records: state === null ? null : data.texts[state].split("\n").filter(Boolean),
    answer: data.texts[answer],
    report: data.texts[report],
    same: [outcome, state, answer, report].join(),
  }));
}

// Backends with the same result share a card. A record that some answer lacks is marked.
function answerCards(results) {
  const states = results.filter((each) => each.records).map((each) => new Set(each.records));
  const marked = (record) => `${states.every((state) => state.has(record)) ? " " : "≠"} ${record}`;
  const firsts = results.filter((each, index) => results.findIndex((r) => r.same === each.same) === index);
  return firsts.map(({ same, outcome, records, answer, report }) => {
    const names = results.filter((each) => each.same === same).map(({ backend, seconds }) =>
      seconds === null ? backend : `${backend} (${Math.round(seconds * 1000)} ms)`);
    const shown = records ? records.map(marked).join("\n") || "an empty environment" : answer;
    return html("div", { class: `card ${outcome}` },
      html("h4", {}, html("span", { class: "mark" }, outcome), ` ${names.join(", ")}`),
      shown && html("pre", {}, shown),
      report !== answer && report && html("pre", { class: "code" }, report));
  });
}

function graphPart({ graph, problem }) {
  if (!graph?.nodes.length) return [html("p", {}, problem ?? "The request reaches no package.")];
  const notes = [
    "“1, 2: <3” on an arrow means that versions 1 and 2 need a version below 3. A dashed arrow only constrains.",
    graph.nodes.some((node) => node.conflict) && "✕ and thick lines mark the conflict.",
    graph.left_out && `${graph.left_out} more packages are not drawn.`,
  ];
  return [
    html("div", { class: "scroll", tabindex: 0 }, drawGraph(graph)),
    html("p", { class: "note" }, notes.filter(Boolean).join(" ")),
  ];
}

// The command is for the chosen backend, or else for the first one with something to show.
function commands(dossier, results, backend) {
  const { index } =
    results.find((each) => each.backend === backend) ??
    results.find((each) => !["pass", "skip"].includes(each.outcome)) ??
    results.find((each) => each.outcome !== "skip") ??
    results[0];
  return `conda-solver-tests compare ${dossier.reference} ${data.options[index]}`;
}

function caseBody(entry, backend) {
  const { dossier } = entry, results = resultsOf(entry);
  const part = (title, ...children) => html("section", {}, html("h3", {}, title), ...children);
  const fact = (label, value) => value && html("p", {}, html("b", {}, `${label}: `), value);
  const labels = fact("Tags", [...entry.tags, ...entry.cites].join(", "));
  if (!dossier) {
    const note = `The case ${entry.key} was not found as it was when these results were stored.`;
    return html("div", { class: "body" }, html("p", {}, note), labels,
      part("Answers", html("div", { class: "answers" }, answerCards(results))));
  }
  const source = dossier.link ? html("a", { href: dossier.link, rel: "noreferrer" }, dossier.source) : dossier.source;
  const expected = html("div", { class: "card" }, html("h4", {}, "Expected"), html("pre", {}, dossier.expected));
  return html("div", { class: "body" },
    dossier.description && html("p", {}, dossier.description),
    fact("Rule", dossier.rule), fact("Source", source), fact("File", dossier.place), labels,
    part("Dependencies", graphPart(dossier)),
    dossier.why && part("The conflict, as the oracle sees it", html("ul", { class: "why" }, dossier.why.map((line) => html("li", {}, line)))),
    part("Answers", html("div", { class: "answers" }, expected, answerCards(results))),
    part("Reproduce", html("pre", { class: "code command" }, commands(dossier, results, backend))),
    part("YAML", html("pre", { class: "code yaml" }, dossier.yaml)));
}
