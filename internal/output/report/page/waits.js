/** The width that a box needs in a row, with the gap after it, and the distance between two curves. */
const BOX_WIDTH = 280, CURVE_GAP = 12;

/** Draws the arrows of the wait graph, and again when its width changes. */
function drawWaits() {
  const graph = document.getElementById("graph");
  if (!graph) return;
  const boxes = [...graph.querySelectorAll("button")];
  for (const box of boxes) box.addEventListener("click", () => present(processes[Number(box.dataset.process)], box));
  const edges = boxes.flatMap((box, from) => (box.dataset.waits ?? "").split(" ").filter(Boolean).map((to) => [from, Number(to)]));
  drawArrows(graph, boxes, edges);
  addEventListener("resize", () => drawArrows(graph, boxes, edges));
}

/**
 * The boxes stand in a row if they fit, and else in a column. Neighbours are joined by
 * straight arrows, and the others by curves that pass above the row or left of the column.
 * @param {HTMLElement} graph
 * @param {HTMLElement[]} boxes
 * @param {number[][]} edges
 */
function drawArrows(graph, boxes, edges) {
  const tall = boxes.length * BOX_WIDTH > (graph.parentElement?.clientWidth ?? 0);
  /** @param {number[]} edge */
  const span = ([from, to]) => Math.abs(from - to);
  const spans = [...new Set(edges.map(span))].filter((s) => s !== 1).sort((a, b) => a - b);
  const margin = spans.length ? 16 + CURVE_GAP * Math.min(spans.length, 5) : 0;
  graph.classList.toggle("tall", tall);
  graph.style.padding = tall ? `0 4px 4px ${margin}px` : `${margin}px 4px 4px 0`;

  // Positions are along the line of boxes, and across it.
  const places = boxes.map((b) => tall
    ? { start: b.offsetTop, length: b.offsetHeight, middle: b.offsetLeft + b.offsetWidth / 2 }
    : { start: b.offsetLeft, length: b.offsetWidth, middle: b.offsetTop + b.offsetHeight / 2 });
  /** @type {(along: number, across: number) => string} */
  const point = (along, across) => (tall ? `${across} ${along}` : `${along} ${across}`);
  const svg = /** @type {SVGElement} */ (graph.querySelector("svg"));
  svg.replaceChildren();
  for (const [from, to] of edges) {
    const [a, b] = [places[from], places[to]];
    let line, head;
    if (span([from, to]) === 1) {
      const way = to - from, both = edges.some((e) => e[0] === to && e[1] === from);
      const across = a.middle - (both ? 11 * way : 0);
      const [tail, tip] = way > 0 ? [a.start + a.length, b.start] : [a.start, b.start + b.length];
      line = `M${point(tail, across)}L${point(tip - 8 * way, across)}`;
      head = `M${point(tip, across)}L${point(tip - 10 * way, across - 6)}L${point(tip - 10 * way, across + 6)}Z`;
    } else {
      const out = (margin - 16) * (1 - (spans.indexOf(span([from, to])) + 1) / spans.length) + 2;
      const [tail, tip] = [a.start + a.length / 2 + 14, b.start + b.length / 2 - 14], turn = 8 * Math.sign(tip - tail);
      line = `M${point(tail, margin)}L${point(tail, out + 8)}Q${point(tail, out)} ${point(tail + turn, out)}` +
        `L${point(tip - turn, out)}Q${point(tip, out)} ${point(tip, out + 8)}L${point(tip, margin - 8)}`;
      head = `M${point(tip, margin)}L${point(tip - 6, margin - 10)}L${point(tip + 6, margin - 10)}Z`;
    }
    const tone = boxes[from].classList[1];
    for (const [d, style] of [[line, "presumed" in boxes[from].dataset ? "edge presumed" : "edge"], [head, "head"]]) {
      const path = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
      path.setAttribute("d", d);
      path.setAttribute("class", `${style} ${tone}`);
    }
  }
}
