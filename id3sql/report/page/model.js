// The tree that data.py describes, and the pieces that every part of the page draws.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { nodes, columns, words } = data;

nodes.forEach((node, id) => {
  node.id = id;
  node.children = [];
  node.parent = nodes[node.parent];
  node.depth = node.parent ? node.parent.depth + 1 : 0;
  node.position = node.parent ? node.parent.children.push(node) : 1;
});
for (const node of nodes.toReversed()) {
  node.leaves = node.children.reduce((sum, child) => sum + child.leaves, 0) || 1;
}

/** The nodes from the root to this one. */
function pathTo(node) {
  const path = [];
  for (let step = node; step; step = step.parent) path.push(step);
  return path.reverse();
}

/** For each column on the path, the last node that it led to, which has the merged condition. */
function ruleSteps(node) {
  const steps = pathTo(node).slice(1);
  return [...new Map(steps.map((step) => [step.parent.column, step])).values()];
}

/** Strings among the children become text, never markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const wholeNumbers = new Intl.NumberFormat("en-US");

function counted(number, one, many = `${one}s`) {
  return `${wholeNumbers.format(number)} ${number === 1 ? one : many}`;
}

function pill(label, colour) {
  const made = element("span", "pill", label);
  made.style.setProperty("--colour", colour);
  return made;
}

const labelPill = (node) => pill(words[node.label], words[node.colour]);

function mixBar(node) {
  let end = 0;
  const stops = node.bar.map(
    ([colour, share]) => `${words[colour]} ${100 * end}% ${100 * (end += share)}%`,
  );
  const bar = element("span", "bar");
  bar.style.background = `linear-gradient(to right, ${stops.join()})`;
  return bar;
}

/** A node's rule, one chip a column. */
function ruleChips(node, isWhole = () => false) {
  const chips = ruleSteps(node).map((step) =>
    element("span", "chip", words[isWhole(step) ? step.fullTest : step.test]),
  );
  const joined = chips.flatMap((chip) => [element("span", "and", " and "), chip]).slice(1);
  return element("span", "rule", ...(chips.length ? joined : ["all rows"]));
}
