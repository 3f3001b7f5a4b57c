/**
 * A run of calls without a fork, drawn as one box.
 * @typedef {object} Run
 * @property {[frame: number, repeats: number][]} calls
 * @property {Process[]} ended the ranks whose innermost call is its last
 * @property {Process[]} ranks
 * @property {Run[]} children
 * @property {string} [note] where a search found it, if not in the tree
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

/** Draws the tree anew, with only the branches in which the search finds a call. */
function drawTree() {
  const root = buildTree(inputById("internals").checked ? data.full : data.folded);
  const total = root.children.reduce((sum, run) => sum + run.ranks.length, 0);
  let boxes = 0;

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
    share.style.width = `${Math.min(100, (100 * run.ranks.length) / total)}%`;
    const calls = make("div", "calls", ...run.calls.map(([frame, repeats]) => drawFrame(frame, repeats > 1 ? ` (${repeats} times)` : "")));
    if (run.note) calls.append(make("div", "hint", run.note));
    const ranks = make("div", "ranks", make("b", "", count(run.ranks.length, nounOf(first))), " ", make("span", "hint", ranges(run.ranks)), share);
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
    actions.set(item, { fold, choose: () => present(first, box) });
    if (run.children.length) item.setAttribute("aria-expanded", "false");
    if (boxes++ < UNFOLDED) fold();
    return item;
  }

  byId("matches").textContent = query.text ? narrow(root) : "";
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
  actions.get(item)?.[target.matches(".fold") && item.ariaExpanded ? "fold" : "choose"]();
}

/** @param {KeyboardEvent} event */
function onTreeKey(event) {
  const item = /** @type {HTMLLIElement} */ (event.target);
  const items = [...byId("tree").querySelectorAll("li")];
  const at = items.indexOf(item);
  const expanded = item.getAttribute("aria-expanded");
  const act = actions.get(item);
  switch (plainKey(event)) {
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
