/** How many nodes get a lane of their own, and how many of a mark's processes are named. */
const LANES = 6;
const NAMED = 12;

/** @typedef {{p: Process, time: number}} Death */

/** @param {number} microseconds */
function duration(microseconds) {
  if (microseconds < 1e3) return `${Math.round(microseconds)} µs`;
  return microseconds < 999950 ? `${(microseconds / 1e3).toFixed(1)} ms` : `${(microseconds / 1e6).toFixed(2)} s`;
}

/** The ranks of a hang did not die by themselves, and one death has no order. */
function drawTimeline() {
  const timeline = byId("timeline");
  const ended = processes.flatMap((p) => (p.time === null ? [] : [{ p, time: p.time }])).sort((a, b) => a.time - b.time);
  if (data.hang || ended.length < 2 || ended.every((d) => d.p.state === LAUNCHER)) return;
  const deaths = ended.map(({ p, time }) => ({ p, time: time - ended[0].time }));
  const span = deaths[deaths.length - 1].time;
  byId("deaths").hidden = false;
  timeline.replaceChildren();

  // The origins' nodes get a lane first, and then those with the earliest deaths.
  const hosts = [...new Set(deaths.filter((d) => d.p.state === ORIGIN).concat(deaths).map((d) => d.p.host))];
  const own = hosts.slice(0, LANES);
  const rest = count(hosts.length - own.length, "other node");
  const lanes = groupBy(deaths, (d) => (own.includes(d.p.host) ? d.p.host : rest));
  for (const name of [...own, rest].filter((lane) => lanes.has(lane))) {
    const lane = timeline.appendChild(make("div", "lane", make("span", "", name)));
    // Each state has a track, so that no mark hides one of another kind.
    const tracks = lane.appendChild(make("div", ""));
    for (const same of groupBy(lanes.get(name) ?? [], (d) => d.p.state).values()) {
      drawTrack(tracks.appendChild(make("div", "track")), same, span || 1);
    }
  }
  byId("clocks").hidden = hosts.length < 2;
  const ticks = (span ? [0, 0.25, 0.5, 0.75, 1] : [0]).map((part) => make("span", "", part ? `+${duration(part * span)}` : "first"));
  timeline.append(make("div", "lane", make("div", "axis", ...ticks)));
  timeline.querySelector("button")?.setAttribute("tabindex", "0");
}

/**
 * Deaths share a mark where their marks would overlap.
 * @param {HTMLElement} track
 * @param {Death[]} deaths
 * @param {number} span
 */
function drawTrack(track, deaths, span) {
  const pixels = 26 + 8 * String(deaths.length).length;
  const least = (span * pixels) / Math.max(track.clientWidth, pixels);
  /** @type {Death[][]} */
  const groups = [];
  for (const death of deaths) {
    const last = groups[groups.length - 1];
    if (last && death.time - last[0].time < least) last.push(death);
    else groups.push([death]);
  }
  for (const together of groups) {
    const [{ p, time }] = together;
    const more = together.length - 1;
    const mark = track.appendChild(make("button", `cell ${p.state.style}`, p.state.sign + (more ? `+${more}` : "")));
    mark.setAttribute("aria-label", `${describe(p)}${more ? ` and ${more} more` : ""}, at +${duration(time)}`);
    mark.tabIndex = -1;
    mark.style.left = `${(100 * time) / span}%`;
    mark.addEventListener("click", () => {
      drawMoment(together);
      present(p, byId("moment"));
    });
  }
}

/**
 * Lists the deaths that a mark stands for.
 * @param {Death[]} deaths
 */
function drawMoment(deaths) {
  const named = deaths.slice(0, NAMED).map(({ p, time }) => {
    const button = make("button", "", `${describe(p)}, +${duration(time)}`);
    button.addEventListener("click", () => present(p, button));
    return button;
  });
  const rest = deaths.slice(NAMED);
  const more = rest.length ? `and ${rest.length} more ${ranges(rest.map((d) => d.p))}, by +${duration(rest[rest.length - 1].time)}` : "";
  byId("moment").replaceChildren(...named, more);
}

/**
 * The timeline is one tab stop, within which the arrows go from mark to mark.
 * @param {KeyboardEvent} event
 */
function onTimelineKey(event) {
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[plainKey(event)];
  if (!step) return;
  event.preventDefault();
  const marks = [...byId("timeline").querySelectorAll("button")];
  const from = /** @type {HTMLButtonElement} */ (event.target);
  const to = marks[marks.indexOf(from) + step] ?? from;
  from.tabIndex = -1;
  to.tabIndex = 0;
  to.focus();
}
