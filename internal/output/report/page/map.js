/** Beyond this many processes, a cell has no room for a number. */
const LABELLED = 128;

const nodes = [...groupBy(processes, (p) => p.host).values()];

function drawMap() {
  const map = byId("map");
  const dense = processes.length > LABELLED;
  map.classList.toggle("dense", dense);
  for (const residents of nodes) {
    const cells = make("div", "");
    for (const p of residents) {
      const label = dense ? p.state.sign : `${p.state.sign} ${p.rank < 0 ? p.program : p.rank}`;
      const cell = cells.appendChild(make("span", `cell ${p.state.style}`, label));
      cell.id = `p${p.index}`;
      cell.title = `${describe(p)}: ${p.state.words}`;
      cell.setAttribute("role", "option");
      cell.setAttribute("aria-label", cell.title);
    }
    map.append(make("div", "node", make("b", "", residents[0].host), cells));
  }
  for (const host of data.missing) {
    map.append(make("div", "node", make("b", "", data.texts[host]), make("span", "hint", "no report")));
  }
  const byState = groupBy(processes, (p) => p.state);
  for (const state of STATES.filter((s) => byState.has(s))) {
    const words = ` ${state.words}: ${byState.get(state)?.length.toLocaleString("en")}`;
    byId("legend").append(make("li", "", make("span", `cell ${state.style}`, state.sign), words));
  }
}

/** @param {Process} p */
function markOnMap(p) {
  const map = byId("map");
  const cell = byId(`p${p.index}`);
  map.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  map.setAttribute("aria-activedescendant", cell.id);
  cell.setAttribute("aria-selected", "true");
  // scrollIntoView would also move the page, away from the verdict or the tree.
  const top = cell.offsetTop - map.scrollTop;
  if (top < 0 || top + cell.offsetHeight > map.clientHeight) map.scrollTop = cell.offsetTop - map.clientHeight / 2;
}

/** @param {MouseEvent} event */
function onMapClick(event) {
  const cell = /** @type {Element} */ (event.target).closest(".cell");
  if (cell) present(processes[Number(cell.id.slice(1))], cell);
}

/**
 * Left and right go by process, up and down by node.
 * @param {KeyboardEvent} event
 */
function onMapKey(event) {
  if (!chosen) return;
  const { host } = chosen;
  const order = nodes.flat();
  const node = nodes.findIndex(([p]) => p.host === host);
  const column = nodes[node].indexOf(chosen);
  /** @param {Process[] | undefined} residents */
  const beside = (residents) => residents?.[Math.min(column, residents.length - 1)];
  /** @type {Record<string, Process | undefined>} */
  const moves = {
    ArrowLeft: order[order.indexOf(chosen) - 1], ArrowRight: order[order.indexOf(chosen) + 1],
    ArrowUp: beside(nodes[node - 1]), ArrowDown: beside(nodes[node + 1]),
    Home: order[0], End: order[order.length - 1],
  };
  if (!(plainKey(event) in moves)) return;
  event.preventDefault();
  const to = moves[event.key] ?? chosen;
  present(to, byId(`p${to.index}`));
}

/** Who was chosen before a number was typed. @type {Process | undefined} */
let beforeGoto;

/** A number that is no rank's undoes what its first digits chose. */
function onGoto() {
  const field = inputById("goto");
  const p = processes.find(({ rank }) => rank >= 0 && rank === field.valueAsNumber);
  const wrong = !p && (field.value !== "" || field.validity.badInput);
  byId("goto-status").textContent = wrong ? `No ${data.noun} ${field.value || "has that number"}; the page has ${ranges(processes)}.` : "";
  beforeGoto ??= chosen;
  choose(p ?? beforeGoto ?? processes[0]);
}

/** @param {KeyboardEvent} event */
function onGotoKey(event) {
  if (event.key === "Enter" && chosen?.rank === inputById("goto").valueAsNumber) present(chosen, byId("goto"));
}

function resetGoto() {
  beforeGoto = undefined;
  inputById("goto").value = byId("goto-status").textContent = "";
}
