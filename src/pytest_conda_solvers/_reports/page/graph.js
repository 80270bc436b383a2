// Draws a dependency graph in layers, left to right or else downwards. Packages take the even
// layers. An edge has a slot of its own in each layer that it crosses, the first for its label, so
// no text is covered. "along" is the direction of the arrows, and "across" the other one.

const CHARACTER = 7.3, LINE = 15, PAD = 6, GAP_ALONG = 24, GAP_ACROSS = 12, LONGEST_LINE = 24;

// Returns a layer for each node, such that only an edge that closes a cycle points back.
function layersOf(graph) {
  const seen = new Set(), order = [];
  const targets = (node) => graph.edges.filter((e) => e.source === node).map((e) => e.target);
  const visit = (node) => {
    if (seen.has(node)) return;
    seen.add(node);
    targets(node).forEach(visit);
    order.unshift(node);
  };
  graph.nodes.forEach((_, node) => visit(node));
  const layers = graph.nodes.map(() => 0);
  order.forEach((node, place) => {
    for (const { source, target } of graph.edges) {
      const other = source === node ? target : target === node ? source : node;
      if (order.indexOf(other) > place) layers[other] = Math.max(layers[other], layers[node] + 2);
    }
  });
  return layers;
}

// Breaks a long line after a space, a comma or a bar.
function wrapped(line) {
  const lines = [""];
  for (const word of line.split(/(?<=[ ,|])/)) {
    if (lines.at(-1).trim() && (lines.at(-1) + word).trimEnd().length > LONGEST_LINE) lines.push("\u00a0");
    lines[lines.length - 1] += word;
  }
  return lines.map((each) => each.trimEnd());
}

function slotOf(text, layer, down) {
  const lines = text.flatMap(wrapped);
  const width = Math.max(0, ...lines.map((line) => line.length)) * CHARACTER + 2 * PAD;
  const height = lines.length * LINE + PAD;
  return { lines, layer, length: down ? height : width, breadth: down ? width : height, before: [] };
}

// Each slot goes level with the slots that lead to it, as far as its neighbours allow.
function arrange(slots) {
  let along = 2;
  for (let layer = 0; slots.some((slot) => slot.layer === layer); layer++) {
    const here = slots.filter((slot) => slot.layer === layer);
    const length = Math.max(...here.map((slot) => slot.length));
    const wish = (slot) => slot.before.reduce((sum, each) => sum + each.across / slot.before.length, 0);
    let free = 2;
    for (const slot of here.sort((a, b) => wish(a) - wish(b))) {
      Object.assign(slot, { along, length, across: Math.max(wish(slot), free) });
      free = slot.across + slot.breadth + GAP_ACROSS;
    }
    along += length + GAP_ALONG;
  }
}

function layOut(graph, down) {
  const layers = layersOf(graph);
  const boxes = graph.nodes.map((node, index) => ({
    ...slotOf([node.conflict ? `✕\u00a0${node.name}` : node.name, ...node.lines], layers[index], down),
    isNode: true,
  }));
  const routes = graph.edges.map((edge) => {
    const [from, to] = [boxes[edge.source], boxes[edge.target]].sort((a, b) => a.layer - b.layer);
    const route = [from, slotOf(edge.lines, from.layer + 1, down)];
    while (route.at(-1).layer + 1 < to.layer) route.push(slotOf([], route.at(-1).layer + 1, down));
    if (from !== to) route.push(to);
    route.slice(1).forEach((slot, index) => slot.before.push(route[index]));
    return route;
  });
  const slots = [...new Set([...boxes, ...routes.flat()])];
  arrange(slots);
  const point = (along, across) => (down ? [across, along] : [along, across]);
  const [width, height] = point(
    Math.max(...slots.map((slot) => slot.along + slot.length)) + 2,
    Math.max(...slots.map((slot) => slot.across + slot.breadth)) + 2);
  return { boxes, routes, point, down, width, height };
}

function textOf(slot, { point }, firstClass = "") {
  const [x, y] = point(slot.along, slot.across);
  return slot.lines.map((line, index) =>
    svg("text", { x: x + PAD, y: y + (index + 1) * LINE - 1, class: index ? "" : firstClass }, line));
}

// An edge runs below its label, or to the left of it.
function drawEdge(edge, route, layout) {
  const { point, down, boxes } = layout;
  const level = (slot) => slot.across + (slot.isNode ? slot.breadth / 2 : down ? 0 : slot.breadth);
  let path = `M${point(route[0].along + route[0].length, level(route[0]))}`;
  route.slice(1).forEach((slot, index) => {
    const middle = slot.along - GAP_ALONG / 2;
    path += `C${point(middle, level(route[index]))} ${point(middle, level(slot))} ${point(slot.along, level(slot))}`;
    if (!slot.isNode) path += `L${point(slot.along + slot.length, level(slot))}`;
  });
  const end = boxes[edge.target];
  const [tip, tail] = end === route[0] ? [end.along + end.length, 8] : [end.along, -8];
  const points = [point(tip, level(end)), point(tip + tail, level(end) - 4), point(tip + tail, level(end) + 4)].join(" ");
  const classes = ["edge", edge.soft && "soft", edge.conflict && "conflict"].filter(Boolean);
  return svg("g", { class: classes.join(" ") }, svg("path", { d: path }), svg("polygon", { points }), textOf(route[1], layout));
}

function drawGraph(graph, layout) {
  const { boxes, routes, point, width, height } = layout;
  const nodes = boxes.map((box, index) => {
    const [[x, y], size] = [point(box.along, box.across), point(box.length, box.breadth)];
    return svg("g", { class: graph.nodes[index].conflict ? "node conflict" : "node" },
      svg("rect", { x, y, width: size[0], height: size[1], rx: 4 }), textOf(box, layout, "name"));
  });
  const attributes = { class: "graph", role: "img", "aria-label": "Dependency graph", width, height, viewBox: `0 0 ${width} ${height}` };
  return svg("svg", attributes, graph.edges.map((edge, index) => drawEdge(edge, routes[index], layout)), nodes);
}

// The drawing never takes more than `room` pixels of width, until the reader asks for that.
function figureOf(graph, room) {
  const layouts = [layOut(graph, false), layOut(graph, true)];
  const layout = layouts.find((each) => each.width <= room) ?? layouts.sort((a, b) => a.width - b.width)[0];
  const notes = [
    graph.edges.some((edge) => edge.lines.some((line) => line.includes(": "))) &&
      "“1, 2: <3” on an arrow means that versions 1 and 2 need a version below 3.",
    graph.edges.some((edge) => edge.soft) && "A dashed arrow only constrains.",
    graph.edges.some((edge) => edge.conflict) && "Thick arrows are the requirements that conflict, at the packages marked ✕.",
    graph.left_out && `${graph.left_out} more packages are not drawn.`,
  ];
  const zoom = layout.width > room && html("label", { class: "zoom" }, html("input", { type: "checkbox" }), " Full size");
  return html("figure", {}, zoom, html("div", { class: "scroll", tabindex: 0 }, drawGraph(graph, layout)),
    html("figcaption", { class: "note" }, notes.filter(Boolean).join(" ")));
}
