/** How many nodes get a lane of their own, and how many marks fit side by side in one. */
const LANES = 6;
const SLOTS = 40;

/** @param {number} microseconds */
function duration(microseconds) {
  if (microseconds < 1e3) return `${Math.round(microseconds)} µs`;
  return microseconds < 999950 ? `${(microseconds / 1e3).toFixed(1)} ms` : `${(microseconds / 1e6).toFixed(2)} s`;
}

function drawTimeline() {
  const timeline = byId("timeline");
  const deaths = processes.flatMap((p) => (p.time === null ? [] : [{ p, time: p.time }])).sort((a, b) => a.time - b.time);
  if (!deaths.length) return timeline.append("No time of death was recorded.");
  const start = deaths[0].time;
  const span = deaths[deaths.length - 1].time - start;

  // The origins' nodes get a lane first, and then those with the earliest deaths.
  const hosts = [...new Set(deaths.filter((d) => d.p.state === ORIGIN).concat(deaths).map((d) => d.p.host))];
  const own = hosts.slice(0, LANES);
  const rest = count(hosts.length - own.length, "other node");
  const lanes = groupBy(deaths, (d) => (own.includes(d.p.host) ? d.p.host : rest));
  for (const name of [...own, rest].filter((lane) => lanes.has(lane))) {
    const lane = timeline.appendChild(make("div", "lane", make("span", "", name)));
    // Each state has a track, so that no mark hides one of another kind.
    const tracks = lane.appendChild(make("div", ""));
    for (const [state, ended] of groupBy(lanes.get(name) ?? [], (d) => d.p.state)) {
      const track = tracks.appendChild(make("div", "track"));
      for (const [slot, together] of groupBy(ended, (d) => Math.round((SLOTS * (d.time - start)) / (span || 1)))) {
        const [{ p, time }] = together;
        const mark = track.appendChild(make("button", `cell ${state.style}`, state.sign));
        const more = together.length > 1 ? ` and ${together.length - 1} more` : "";
        mark.title = `${describe(p)}${more}, at +${duration(time - start)}`;
        mark.setAttribute("aria-label", mark.title);
        mark.tabIndex = -1;
        mark.style.left = `${(100 * slot) / SLOTS}%`;
        mark.addEventListener("click", () => choose(p));
      }
    }
  }
  const ticks = (span ? [0, 0.25, 0.5, 0.75, 1] : [0]).map((part) => make("span", "", part ? `+${duration(part * span)}` : "first"));
  timeline.append(make("div", "lane", make("div", "axis", ...ticks)));
  timeline.querySelector("button")?.setAttribute("tabindex", "0");
}

/**
 * The timeline is one tab stop, within which the arrows go from mark to mark.
 * @param {KeyboardEvent} event
 */
function onTimelineKey(event) {
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const marks = [...byId("timeline").querySelectorAll("button")];
  const from = /** @type {HTMLButtonElement} */ (event.target);
  const to = marks[marks.indexOf(from) + step] ?? from;
  from.tabIndex = -1;
  to.tabIndex = 0;
  to.focus();
}
