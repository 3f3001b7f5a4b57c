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
  const threads = byId("threads");
  threads.replaceChildren(p.threads.length ? "" : make("p", "hint", "No stack was recorded."));
  for (let i = 0; i < p.threads.length; i += 2) {
    threads.append(drawThread(p.pid + p.threads[i], p.threads[i + 1], i === 0));
  }
  drawEnvironment();
  markOnMap(p);
}

/**
 * @param {number} id
 * @param {number} stack
 * @param {boolean} open
 */
function drawThread(id, stack, open) {
  const [truncated, ...frames] = data.stacks[stack];
  const innermost = frames.length ? `in ${data.texts[data.frames[frames[0]][0]]}` : "";
  const thread = make("details", "", make("summary", "", `Thread ${id} `, make("span", "hint", innermost)));
  thread.toggleAttribute("open", open);
  let depth = 0;
  for (const frame of frames) {
    const skipped = data.frames[frame][5];
    if (skipped) thread.append(make("p", "hint", `${count(skipped, "frame")} not recorded`));
    depth += skipped;
    const line = drawFrame(frame);
    line.prepend(make("span", "depth", `#${depth++}`));
    thread.append(line);
  }
  if (truncated) thread.append(make("p", "hint", "The outer frames are missing."));
  return thread;
}

/**
 * @param {number} environment
 * @returns {Map<string, string>}
 */
function variablesOf(environment) {
  if (environment < 0) return new Map();
  const [parent, ...changes] = data.environments[environment];
  const variables = variablesOf(parent);
  for (let i = 0; i < changes.length; i += 2) {
    if (changes[i + 1] < 0) variables.delete(data.texts[changes[i]]);
    else variables.set(data.texts[changes[i]], data.texts[changes[i + 1]]);
  }
  return variables;
}

function drawEnvironment() {
  const wanted = inputById("filter").value.toLowerCase();
  const all = [...variablesOf(chosen?.environment ?? -1)].sort(([a], [b]) => (a < b ? -1 : 1));
  const list = byId("variables");
  list.replaceChildren(all.length ? "" : "No variable to show.");
  for (const [name, value] of all) {
    if (`${name}=${value}`.toLowerCase().includes(wanted)) list.append(make("div", "", make("dt", "", name), make("dd", "", value)));
  }
}
