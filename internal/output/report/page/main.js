byId("tree").addEventListener("click", onTreeClick);
byId("tree").addEventListener("keydown", onTreeKey);
byId("map").addEventListener("click", onMapClick);
byId("map").addEventListener("keydown", onMapKey);
byId("timeline").addEventListener("keydown", onTimelineKey);
byId("search").addEventListener("input", drawTree);
byId("internals").addEventListener("change", drawTree);
byId("filter").addEventListener("input", drawEnvironment);

byId("goto").addEventListener("input", () => {
  const p = processes.find(({ rank }) => rank >= 0 && rank === inputById("goto").valueAsNumber);
  if (p) choose(p);
});

byId("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const dark = root.className ? root.className === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.className = dark ? "light" : "dark";
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  byId("search").focus();
});

drawTree();
drawMap();
drawTimeline();
if (processes.length) choose(processes.find((p) => p.state === ORIGIN) ?? processes[0]);
else byId("detail").hidden = true;
for (const text of document.querySelectorAll("pre")) text.scrollTop = text.scrollHeight;
