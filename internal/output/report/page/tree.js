/**
 * A run of calls without a fork, drawn as one box.
 * @typedef {object} Run
 * @property {[frame: number, repeats: number][]} calls
 * @property {Process[]} ended the ranks whose innermost call is its last
 * @property {Process[]} ranks
 * @property {Run[]} children
 */

/** How many siblings are drawn at a time, and how many boxes start unfolded. */
const SIBLINGS = 20;
const UNFOLDED = 300;

/** What Space and Enter do to each item of the tree. @type {WeakMap<Element, {fold: () => void, choose: () => void}>} */
const actions = new WeakMap();

/** @param {TreeRow[]} rows */
function buildTree(rows) {
  /** @type {Run} */
  const root = { calls: [], ended: [], ranks: [], children: [] };
  const path = [root];
  const all = rows.map(([depth, frame, repeats, ...ended]) => {
    /** @type {Run} */
    const run = { calls: [[frame, repeats]], ended: ended.map((i) => processes[i]), ranks: [], children: [] };
    path[depth].children.push(run);
    return (path[depth + 1] = run);
  });
  for (const run of all.reverse()) {
    const [only] = run.children;
    if (run.children.length === 1 && !run.ended.length) Object.assign(run, only, { calls: run.calls.concat(only.calls) });
    else run.ranks = run.ended.concat(run.children.flatMap((child) => child.ranks));
  }
  return root;
}

/** @param {Process[]} ranks */
function ranges(ranks) {
  /** @type {[number, number][]} */
  const spans = [];
  for (const rank of ranks.map((p) => p.rank).filter((n) => n >= 0).sort((a, b) => a - b)) {
    const last = spans[spans.length - 1];
    if (last && rank <= last[1] + 1) last[1] = rank;
    else spans.push([rank, rank]);
  }
  const shown = spans.slice(0, 3).map(([a, b]) => (a === b ? a : `${a}–${b}`));
  return spans.length ? `[${shown.join(", ")}${spans.length > 3 ? ", …" : ""}]` : "";
}

/** Draws the tree anew, with only the branches in which the search finds a call. */
function drawTree() {
  const wanted = inputById("search").value.trim().toLowerCase();
  const root = buildTree(inputById("internals").checked ? data.full : data.folded);
  const total = root.children.reduce((sum, run) => sum + run.ranks.length, 0);
  /** @param {number} frame */
  const matches = (frame) => wanted !== "" && data.frames[frame].slice(0, 3).some((t) => data.texts[t].toLowerCase().includes(wanted));
  let boxes = 0;

  /**
   * Drops the branches without a match, and counts the ranks that have one.
   * @param {Run} run
   * @returns {number}
   */
  function prune(run) {
    if (run.calls.some(([frame]) => matches(frame))) return run.ranks.length;
    const found = run.children.map(prune);
    run.children = run.children.filter((_, i) => found[i] > 0);
    return found.reduce((a, b) => a + b, 0);
  }

  /**
   * @param {HTMLElement} list
   * @param {Run[]} runs
   */
  function drawRuns(list, runs) {
    list.append(...runs.slice(0, SIBLINGS).map(drawRun));
    if (runs.length <= SIBLINGS) return;
    const more = treeItem(make("div", "call", make("span", ""), make("span", "hint", `${runs.length - SIBLINGS} more…`)));
    const reveal = () => {
      drawRuns(list, runs.slice(SIBLINGS));
      focusItem(more.nextElementSibling);
      more.remove();
    };
    actions.set(more, { fold: reveal, choose: reveal });
    list.append(more);
  }

  /** @param {Run} run */
  function drawRun(run) {
    const first = run.ranks.find((p) => p.state === ORIGIN) ?? run.ranks[0];
    const share = make("div", "share");
    share.style.width = `${(100 * run.ranks.length) / total}%`;
    const calls = make("div", "");
    for (const [frame, repeats] of run.calls) {
      const line = calls.appendChild(drawFrame(frame, repeats > 1 ? ` (${repeats} times)` : ""));
      line.classList.toggle("match", matches(frame));
    }
    const ranks = make("div", "ranks", make("b", "", count(run.ranks.length, "rank")), " ", make("span", "hint", ranges(run.ranks)), share);
    const box = make("div", `call ${first.state.style}`, make("span", "fold"), ranks, calls);
    if (run.ended.some((p) => p.state === ORIGIN)) {
      box.classList.add("end");
      calls.append(make("div", "mark", `${ORIGIN.sign} ${data.mark || ORIGIN.words}`));
    }
    const item = treeItem(box);
    const fold = () => {
      if (!run.children.length) return;
      const open = item.getAttribute("aria-expanded") !== "true";
      item.setAttribute("aria-expanded", String(open));
      if (!open) return item.lastElementChild?.remove();
      const group = item.appendChild(make("ul", ""));
      group.setAttribute("role", "group");
      drawRuns(group, run.children);
    };
    actions.set(item, { fold, choose: () => choose(first) });
    if (run.children.length) item.setAttribute("aria-expanded", "false");
    if (boxes++ < UNFOLDED) fold();
    return item;
  }

  let status = "";
  if (wanted) {
    const found = prune(root);
    const hidden = !found && data.full.some((row) => matches(row[1]));
    status = hidden ? "Found only among MPI internals" : `Found in ${count(found, "rank")}`;
  }
  byId("matches").textContent = total ? status : "No rank was recorded";
  byId("tree").replaceChildren();
  drawRuns(byId("tree"), root.children);
  byId("tree").firstElementChild?.setAttribute("tabindex", "0");
}

/** @param {HTMLElement} box */
function treeItem(box) {
  const item = make("li", "", box);
  item.setAttribute("role", "treeitem");
  item.tabIndex = -1;
  return item;
}

/**
 * Moves the tree's one tab stop.
 * @param {Element | null | undefined} item
 */
function focusItem(item) {
  if (!(item instanceof HTMLElement)) return;
  byId("tree").querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
  item.tabIndex = 0;
  item.focus({ preventScroll: true });
  item.firstElementChild?.scrollIntoView({ block: "nearest" });
}

/** @param {MouseEvent} event */
function onTreeClick(event) {
  const target = /** @type {Element} */ (event.target);
  const item = target.closest(".call")?.parentElement;
  if (!item) return;
  focusItem(item);
  actions.get(item)?.[target.matches(".fold") ? "fold" : "choose"]();
}

/** @param {KeyboardEvent} event */
function onTreeKey(event) {
  const item = /** @type {HTMLLIElement} */ (event.target);
  const items = [...byId("tree").querySelectorAll("li")];
  const at = items.indexOf(item);
  const expanded = item.getAttribute("aria-expanded");
  const act = actions.get(item);
  switch (event.key) {
    case "ArrowDown": focusItem(items[at + 1]); break;
    case "ArrowUp": focusItem(items[at - 1]); break;
    case "Home": focusItem(items[0]); break;
    case "End": focusItem(items[items.length - 1]); break;
    case "ArrowRight": expanded === "false" ? act?.fold() : focusItem(item.querySelector("li")); break;
    case "ArrowLeft": expanded === "true" ? act?.fold() : focusItem(item.parentElement?.closest("li")); break;
    case " ": act?.fold(); break;
    case "Enter": act?.choose(); break;
    default: return;
  }
  event.preventDefault();
}
