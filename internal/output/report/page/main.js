byId("tree").addEventListener("click", onTreeClick);
byId("tree").addEventListener("keydown", onTreeKey);
byId("map").addEventListener("click", onMapClick);
byId("map").addEventListener("keydown", onMapKey);
byId("timeline").addEventListener("keydown", onTimelineKey);
byId("search").addEventListener("input", search);
byId("internals").addEventListener("change", drawTree);
byId("filter").addEventListener("input", drawEnvironment);
byId("goto").addEventListener("input", onGoto);
byId("goto").addEventListener("keydown", onGotoKey);
byId("close").addEventListener("click", closeSheet);

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeSheet();
  if (plainKey(event) !== "/" || byId("calls").hidden || document.activeElement?.matches("[type=search]")) return;
  event.preventDefault();
  byId("search").focus();
});

/**
 * Returns the theme that was chosen last. A browser may refuse a page its storage.
 * @param {string} [theme] the one chosen now
 */
function remember(theme) {
  try {
    if (theme) localStorage.setItem("jobcrash-theme", theme);
    return localStorage.getItem("jobcrash-theme") ?? "";
  } catch {
    return theme ?? "";
  }
}

const root = document.documentElement;
root.className = remember();
byId("theme").addEventListener("click", () => {
  const dark = root.className ? root.className === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.className = remember(dark ? "light" : "dark");
});

drawTree();
drawMap();
if (processes.length) choose(processes.find((p) => p.state === ORIGIN) ?? processes.find((p) => p.deed) ?? processes[0]);
drawTimeline();
drawWaits();

// A phone also resizes the window when its address bar goes, and only the width matters.
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) drawTimeline();
  drawnWidth = innerWidth;
});

for (const box of document.querySelectorAll("pre")) {
  aimOutput(box);
  if (!box.closest("[open]")) box.parentElement?.addEventListener("toggle", () => aimOutput(box), { once: true });
}
