/**
 * Scrolls a file's box to the verdict's lines, or else to its end. If they do not
 * all fit, the one that says most is in view.
 * @param {HTMLPreElement} box
 */
function aimOutput(box) {
  const [first, cause] = [box.querySelector("mark"), box.querySelector("mark.cause")];
  if (!first || !(cause instanceof HTMLElement)) return void (box.scrollTop = box.scrollHeight);
  const margin = 40;
  const showsCause = Math.min(cause.offsetTop, cause.offsetTop + cause.offsetHeight + margin - box.clientHeight);
  box.scrollTop = Math.max(first.offsetTop - margin, showsCause);
}
