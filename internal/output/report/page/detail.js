/** @type {Process | undefined} */
let chosen;

/**
 * Shows a process's threads and environment, and marks it on the map.
 * @param {Process} p
 */
function choose(p) {
  chosen = p;
  const title = make("h2", "", make("span", `cell ${p.state.style}`, p.state.sign), " ", describe(p));
  byId("who").replaceChildren(title, make("p", "hint", `${p.state.words} · ${p.program}, pid ${p.pid} · ${p.facts}`));
  drawThreads();
  drawEnvironment();
  drawModules(p);
  markOnMap(p);
}

/**
 * Chooses a process at the reader's request, and makes sure that it is seen. On a
 * narrow screen the panel becomes a sheet over the lower half.
 * @param {Process} p
 * @param {Element} source what the reader used, which the sheet should not cover
 */
function present(p, source) {
  choose(p);
  resetGoto();
  byId("detail").classList.add("sheet");
  for (const element of [source, byId("who")]) element.scrollIntoView({ block: "nearest" });
}

function closeSheet() {
  byId("detail").classList.remove("sheet");
}

function drawThreads() {
  const p = chosen;
  if (!p) return;
  const threads = p.threads.map(({ id, stack }, i) => {
    const thread = drawThread(id, stack, [i === 0 ? p.deed : "", id === p.pid ? "main" : ""]);
    thread.toggleAttribute("open", i === 0 && !hasMatch(p) || stackMatches(stack));
    return thread;
  });
  byId("threads").replaceChildren(...(threads.length ? threads : [make("p", "hint", "No stack was recorded.")]));
}

/**
 * @param {number} id
 * @param {number} stack
 * @param {string[]} labels
 */
function drawThread(id, stack, labels) {
  const [truncated, ...frames] = data.stacks[stack];
  const tags = labels.filter(Boolean).flatMap((label) => [make("span", `tag ${label}`, label), " "]);
  const innermost = frames.length ? `in ${wordsOf(frames[0])[0]}` : "";
  const thread = make("details", "", make("summary", "", `Thread ${id} `, ...tags, make("span", "hint", innermost)));
  let depth = 0;
  for (const frame of frames) {
    const [, , address, buildID, , skipped] = data.frames[frame];
    if (skipped) thread.append(make("p", "hint", `${count(skipped, "frame")} not recorded`));
    depth += skipped;
    const line = thread.appendChild(drawFrame(frame));
    line.prepend(make("span", "depth", `#${depth++}`));
    line.append(make("span", "address hint", [data.texts[address], describeBuild(buildID)].filter(Boolean).join(", ")));
  }
  if (truncated) thread.append(make("p", "hint", "The outer frames are missing."));
  return thread;
}

/** @param {number} id */
function describeBuild(id) {
  return data.texts[id] && `build id ${data.texts[id]}`;
}

/** @param {Process} p */
function drawModules(p) {
  const modules = inPairs(data.modules[p.modules]).map(([path, id]) => make("li", "", data.texts[path], make("div", "hint", describeBuild(id))));
  byId("modules").replaceChildren(...(modules.length ? modules : [make("li", "hint", "No library was recorded.")]));
}

/**
 * @param {number} environment
 * @returns {Map<string, string>}
 */
function variablesOf(environment) {
  if (environment < 0) return new Map();
  const [parent, ...changes] = data.environments[environment];
  const variables = variablesOf(parent);
  for (const [name, value] of inPairs(changes)) {
    if (value < 0) variables.delete(data.texts[name]);
    else variables.set(data.texts[name], data.texts[value]);
  }
  return variables;
}

function drawEnvironment() {
  const filter = inputById("filter").value.trim();
  const all = [...variablesOf(chosen?.environment ?? -1)].sort(([a], [b]) => (a < b ? -1 : 1));
  const shown = all.filter(([name, value]) => `${name}=${value}`.toLowerCase().includes(filter.toLowerCase()));
  const list = byId("variables");
  list.replaceChildren(...shown.map(([name, value]) => make("div", "", make("dt", "", name), make("dd", "", value))));
  if (!shown.length) list.append(make("div", "hint", all.length ? `No variable matches “${filter}”.` : "No variable to show."));
}
