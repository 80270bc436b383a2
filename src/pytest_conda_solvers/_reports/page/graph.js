// Draws a dependency graph from left to right. Packages take the even columns. An edge has a slot
// of its own in each column that it crosses, the first for its label, so no text is covered.

const CHARACTER = 7.3, LINE = 15, PAD = 6, GAP_X = 26, GAP_Y = 12;

// Returns a column for each node, such that only an edge that closes a cycle points left.
function columnsOf(graph) {
  const seen = new Set(), order = [];
  const targets = (node) => graph.edges.filter((e) => e.source === node).map((e) => e.target);
  const visit = (node) => {
    if (seen.has(node)) return;
    seen.add(node);
    targets(node).forEach(visit);
    order.unshift(node);
  };
  graph.nodes.forEach((_, node) => visit(node));
  const columns = graph.nodes.map(() => 0);
  order.forEach((node, place) => {
    for (const { source, target } of graph.edges) {
      const other = source === node ? target : target === node ? source : node;
      if (order.indexOf(other) > place) columns[other] = Math.max(columns[other], columns[node] + 2);
    }
  });
  return columns;
}

function slotOf(lines, column) {
  const width = Math.max(0, ...lines.map((line) => line.length)) * CHARACTER + 2 * PAD;
  return { lines, column, width, height: lines.length * LINE + PAD, left: [] };
}

// Each slot goes level with the slots that lead to it, as far as those above it allow.
function arrange(slots) {
  let x = 2;
  for (let column = 0; slots.some((slot) => slot.column === column); column++) {
    const here = slots.filter((slot) => slot.column === column);
    const width = Math.max(...here.map((slot) => slot.width));
    const wish = (slot) => slot.left.reduce((sum, each) => sum + each.y / slot.left.length, 0);
    let top = 2;
    for (const slot of here.sort((a, b) => wish(a) - wish(b))) {
      Object.assign(slot, { x, width, y: Math.max(wish(slot), top + slot.height / 2) });
      top = slot.y + slot.height / 2 + GAP_Y;
    }
    x += width + GAP_X;
  }
}

function textOf(slot, firstClass = "") {
  const top = slot.y - slot.height / 2;
  return slot.lines.map((line, index) =>
    svg("text", { x: slot.x + PAD, y: top + (index + 1) * LINE - 1, class: index ? "" : firstClass }, line));
}

function drawEdge(edge, route, backwards) {
  const level = (slot) => (slot.isNode ? slot.y : slot.y + slot.height / 2);
  let path = `M${route[0].x + route[0].width} ${route[0].y}`;
  route.slice(1).forEach((slot, index) => {
    const middle = slot.x - GAP_X / 2;
    path += `C${middle} ${level(route[index])} ${middle} ${level(slot)} ${slot.x} ${level(slot)}`;
    if (!slot.isNode) path += `h${slot.width}`;
  });
  const end = backwards ? route[0] : route.at(-1);
  const [tip, tail] = backwards ? [end.x + end.width, 8] : [end.x, -8];
  const points = `${tip},${end.y} ${tip + tail},${end.y - 4} ${tip + tail},${end.y + 4}`;
  const classes = ["edge", edge.soft && "soft", edge.conflict && "conflict"].filter(Boolean);
  return svg("g", { class: classes.join(" ") }, svg("path", { d: path }), svg("polygon", { points }), textOf(route[1]));
}

function drawGraph(graph) {
  const columns = columnsOf(graph);
  const boxes = graph.nodes.map((node, index) => ({
    ...slotOf([node.conflict ? `✕ ${node.name}` : node.name, ...node.lines], columns[index]),
    isNode: true,
  }));
  const routes = graph.edges.map((edge) => {
    const [from, to] = [boxes[edge.source], boxes[edge.target]].sort((a, b) => a.column - b.column);
    const route = [from, slotOf(edge.lines, from.column + 1)];
    while (route.at(-1).column + 1 < to.column) route.push(slotOf([], route.at(-1).column + 1));
    if (from !== to) route.push(to);
    route.slice(1).forEach((slot, index) => slot.left.push(route[index]));
    return route;
  });
  const slots = [...new Set([...boxes, ...routes.flat()])];
  arrange(slots);
  const size = {
    width: Math.max(...slots.map((slot) => slot.x + slot.width)) + 2,
    height: Math.max(...slots.map((slot) => slot.y + slot.height / 2)) + 2,
  };
  const edges = graph.edges.map((edge, index) =>
    drawEdge(edge, routes[index], columns[edge.source] >= columns[edge.target]));
  const nodes = boxes.map((box, index) =>
    svg("g", { class: graph.nodes[index].conflict ? "node conflict" : "node" },
      svg("rect", { x: box.x, y: box.y - box.height / 2, width: box.width, height: box.height, rx: 4 }),
      textOf(box, "name")));
  return svg("svg", { class: "graph", role: "img", "aria-label": "Dependency graph", ...size }, edges, nodes);
}
