/** What is being searched for, and which stacks are known to hold it. */
const query = { text: "", stacks: /** @type {Map<number, boolean>} */ (new Map()) };

function search() {
  query.text = inputById("search").value.trim().toLowerCase();
  query.stacks.clear();
  drawTree();
  drawThreads();
}

/** @param {number} frame */
function matches(frame) {
  return query.text !== "" && wordsOf(frame).some((words) => words.toLowerCase().includes(query.text));
}

/** @param {number} stack */
function stackMatches(stack) {
  const found = query.stacks.get(stack) ?? data.stacks[stack].slice(1).some(matches);
  query.stacks.set(stack, found);
  return found;
}

/** @param {Process} p */
function hasMatch(p) {
  return p.threads.some(({ stack }) => stackMatches(stack));
}

/**
 * Drops the branches without a match, and returns the ranks that have one.
 * @param {Run} run
 * @returns {Process[]}
 */
function prune(run) {
  if (run.calls.some(([frame]) => matches(frame))) return run.ranks;
  const found = run.children.map(prune);
  run.children = run.children.filter((_, i) => found[i].length);
  return found.flat();
}

/**
 * The tree has one thread of each rank, and may leave frames out. This returns
 * a box for each other place with a match: its own calls, and those that match.
 * @param {Set<Process>} inTree
 * @returns {Run[]}
 */
function matchesBesideTree(inTree) {
  const hits = processes.flatMap((p) => p.threads.flatMap(({ stack }, i) => {
    if (!stackMatches(stack) || (i === 0 && inTree.has(p))) return [];
    return [{ p, stack, note: p.state === LAUNCHER ? "in a launcher" : i ? "in another thread" : "in frames that the tree leaves out" }];
  }));
  const places = [...groupBy(hits, (hit) => hit.note + hit.stack).values()].map((same) => {
    const all = new Set(data.stacks[same[0].stack].slice(1).reverse());
    const frames = [...all].filter((frame) => matches(frame) || LAYERS[data.frames[frame][4]] === "application");
    return { frames, note: same[0].note, ranks: same.map((hit) => hit.p) };
  });
  return [...groupBy(places, (place) => place.note + place.frames.map(wordsOf)).values()].map((same) => ({
    calls: same[0].frames.map((frame) => [frame, 1]), note: same[0].note,
    ranks: [...new Set(same.flatMap((place) => place.ranks))], ended: [], children: [],
  }));
}

/**
 * Leaves in a tree only what the search finds, and says how much that is.
 * @param {Run} root
 */
function narrow(root) {
  const inTree = new Set(prune(root));
  const beside = matchesBesideTree(inTree);
  root.children.push(...beside);
  const found = new Set([...inTree, ...beside.flatMap((run) => run.ranks)]);
  const counts = [...groupBy([...found], nounOf)].map(([noun, same]) => count(same.length, noun));
  return found.size ? `Found in ${counts.join(" and ")}` : "Not found in any thread";
}

/** @param {Process} p */
function nounOf(p) {
  return p.state === LAUNCHER ? "launcher" : data.noun;
}
