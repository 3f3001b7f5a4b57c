"use strict";

/**
 * The tables that html_data.go writes. A name, a place or a value is an index into texts.
 * @typedef {object} Data
 * @property {string[]} texts
 * @property {[name: number, source: number, address: number, buildID: number, layer: number, skipped: number][]} frames
 * @property {[truncated: number, ...frames: number[]][]} stacks innermost frame first
 * @property {[parent: number, ...namesAndValues: number[]][]} environments -1 is no parent, or unset
 * @property {[rank: number, state: number, host: number, pid: number, program: number, facts: number,
 *   microseconds: number | null, environment: number, threadsAndStacks: number[]][]} processes thread ids count from the pid
 * @property {TreeRow[]} folded
 * @property {TreeRow[]} full
 * @property {number[]} missing nodes without a report
 * @property {string} mark the signal that the origin died of, if any
 */
/** @typedef {[depth: number, frame: number, repeats: number, ...ended: number[]]} TreeRow */
/** @typedef {(typeof processes)[number]} Process */

/** States have a sign each, for those who cannot tell the colours apart. */
const STATES = [
  { style: "origin", sign: "✕", words: "named by the verdict" },
  { style: "in-mpi", sign: "○", words: "ended inside MPI" },
  { style: "elsewhere", sign: "▲", words: "ended outside MPI" },
  { style: "finished", sign: "✓", words: "finished" },
  { style: "unseen", sign: "?", words: "no stack" },
  { style: "launcher", sign: "◆", words: "launcher or proxy" },
];
const [ORIGIN] = STATES;
const LAYERS = ["application", "system", "mpi", "interpreter"];

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");

const processes = data.processes.map(([rank, state, host, pid, program, facts, time, environment, threads], index) => ({
  index, rank, pid, time, environment, threads,
  state: STATES[state], host: data.texts[host], program: data.texts[program], facts: data.texts[facts],
}));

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
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {Process} p */
function describe(p) {
  return `${p.rank < 0 ? p.program : `Rank ${p.rank}`} on ${p.host}`;
}

/**
 * @param {number} frame
 * @param {string} suffix
 */
function drawFrame(frame, suffix = "") {
  const [name, source, address, buildID] = data.frames[frame].slice(0, 4).map((text) => data.texts[text]);
  const place = make("span", "place", source || (address === name ? "" : address));
  const line = make("div", `frame ${LAYERS[data.frames[frame][4]]}`, make("span", "function", name + suffix), place);
  line.title = buildID ? `${address}, build id ${buildID}` : address;
  return line;
}
