"use strict";

/**
 * The tables that html_data.go writes. A name, a place or a value is an index into texts.
 * @typedef {object} Data
 * @property {string[]} texts
 * @property {[name: number, source: number, address: number, buildID: number, layer: number, skipped: number][]} frames
 * @property {[truncated: number, ...frames: number[]][]} stacks innermost frame first
 * @property {[parent: number, ...namesAndValues: number[]][]} environments -1 is no parent, or unset
 * @property {number[][]} modules paths and build ids
 * @property {[rank: number, state: number, host: number, pid: number, program: number, facts: number, microseconds: number | null,
 *   environment: number, modules: number, deed: number, threadsAndStacks: number[]][]} processes
 *   a deed is what the first thread did, and thread ids count from the pid
 * @property {TreeRow[]} folded
 * @property {TreeRow[]} full
 * @property {number[]} missing nodes without a report
 * @property {string} mark the signal that the origin died of, if any
 * @property {string} noun what the job calls a rank
 * @property {boolean} mpi
 * @property {boolean} hang
 */
/** @typedef {[depth: number, frame: number, repeats: number, ...ended: number[]]} TreeRow */
/** @typedef {(typeof processes)[number]} Process */

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");

/** States have a sign each, for those who cannot tell the colours apart. */
const STATES = [
  { style: "origin", sign: "✕", words: "named by the verdict" },
  { style: "in-mpi", sign: "○", words: "ended inside MPI" },
  { style: "elsewhere", sign: "▲", words: data.mpi ? "ended outside MPI" : "ended" },
  { style: "in-mpi", sign: "◎", words: "still running, inside MPI" },
  { style: "elsewhere", sign: "▶", words: data.mpi ? "still running, outside MPI" : "still running" },
  { style: "finished", sign: "✓", words: "finished" },
  { style: "unseen", sign: "?", words: "no stack" },
  { style: "launcher", sign: "◆", words: data.mpi ? "launcher or proxy" : "launcher" },
];
const [ORIGIN, LAUNCHER] = [STATES[0], STATES[STATES.length - 1]];
const LAYERS = ["application", "system", "mpi", "interpreter"];

const processes = data.processes.map(([rank, state, host, pid, program, facts, time, environment, modules, deed, pairs], index) => ({
  index, rank, pid, time, environment, modules, threads: inPairs(pairs).map(([id, stack]) => ({ id: pid + id, stack })),
  state: STATES[state], host: data.texts[host], program: data.texts[program], facts: data.texts[facts], deed: data.texts[deed],
}));

/** @param {number[]} list */
function inPairs(list) {
  return Array.from({ length: list.length / 2 }, (_, i) => list.slice(2 * i, 2 * i + 2));
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Makes an element. Strings become text nodes, so the job's text is never parsed.
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @template T, K
 * @param {T[]} items
 * @param {(item: T) => K} keyOf
 */
function groupBy(items, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    groups.get(key)?.push(item) ?? groups.set(key, [item]);
  }
  return groups;
}

/**
 * @param {number} n
 * @param {string} noun
 */
function count(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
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

/** @param {Process} p */
function describe(p) {
  return `${p.rank < 0 ? p.program : `${data.noun[0].toUpperCase()}${data.noun.slice(1)} ${p.rank}`} on ${p.host}`;
}

/**
 * Returns the name and the place that a frame is shown with.
 * @param {number} frame
 */
function wordsOf(frame) {
  const [name, source, address] = data.frames[frame].slice(0, 3).map((text) => data.texts[text]);
  return [name, source || (address === name ? "" : address)];
}

/**
 * @param {number} frame
 * @param {string} suffix
 */
function drawFrame(frame, suffix = "") {
  const [name, place] = wordsOf(frame);
  const line = make("div", `frame ${LAYERS[data.frames[frame][4]]}`, make("span", "function", name + suffix), make("span", "place", place));
  line.classList.toggle("match", matches(frame));
  return line;
}

/**
 * Returns the key that was pressed, or "" for a shortcut, which is the browser's.
 * @param {KeyboardEvent} event
 */
function plainKey(event) {
  return (event.altKey || event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph") ? "" : event.key;
}
