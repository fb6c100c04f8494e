// The tree as an outline that folds. Rows are drawn a block at a time as they come near the view,
// so size costs little, and each can be as high as its condition needs.

const ROW_HEIGHT = 32; // in pixels, until a row is drawn
const BLOCK_ROWS = 25;
const ROWS_AT_FIRST = 17;

class Outline {
  #view = byId("outline");
  #sheet = this.#view.appendChild(element("div", "sheet"));
  #open = new Set();
  #lit = new Set();
  #listed = [];
  #current = nodes[0];
  #isWhole = false;

  constructor() {
    this.#unfoldLargest();
    this.#view.addEventListener("scroll", () => this.#draw());
    this.#view.addEventListener("keydown", (event) => this.#press(event));
    this.#view.addEventListener("click", (event) => {
      const node = nodes[event.target.closest("[data-node]")?.dataset.node];
      if (node) this.#toggle(node);
    });
    new ResizeObserver(() => this.#draw()).observe(this.#view);
    byId("fold-all").onclick = () => this.#setOpen([nodes[0]]);
    byId("unfold-level").onclick = () => this.#setOpen(this.#listed);
    byId("unfold-all").onclick = () => this.#setOpen(nodes);
    this.#setOpen(this.#open);
  }

  /** Choose a node, and bring the page to it. */
  show(node) {
    this.#reveal(node);
    this.#view.focus({ preventScroll: true });
    byId(`node-${node.id}`).scrollIntoView({ block: "center" });
  }

  /** Light the path to a node, or none. */
  light(node) {
    this.#lit = new Set(pathTo(node));
    this.#reveal(node ?? this.#current);
  }

  /** Draw every node, or go back to the folds. */
  setWhole(isWhole) {
    if (isWhole === this.#isWhole) return;
    this.#isWhole = isWhole;
    this.#list();
    this.#moveTo(this.#current);
  }

  #reveal(node) {
    for (const step of pathTo(node).slice(0, -1)) this.#open.add(step);
    this.#list();
    this.#moveTo(node);
  }

  #isOpen(node) {
    return node.children.length > 0 && (this.#isWhole || this.#open.has(node));
  }

  #unfoldLargest() {
    const waiting = [nodes[0]];
    for (let rows = 1; waiting.length; ) {
      const node = waiting.pop();
      if (node.parent && rows + node.children.length > ROWS_AT_FIRST) continue;
      this.#open.add(node);
      rows += node.children.length;
      waiting.push(...node.children.filter((child) => child.children.length));
      waiting.sort((a, b) => a.rows - b.rows);
    }
  }

  #setOpen(open) {
    this.#open = new Set(open);
    this.#list();
    this.#moveTo(pathTo(this.#current).find((step) => !this.#open.has(step)) ?? this.#current);
  }

  #toggle(node) {
    const offset = this.#rowOf(node).offsetTop - this.#view.scrollTop;
    if (!this.#open.delete(node)) this.#open.add(node);
    this.#list();
    this.#view.scrollTop = this.#rowOf(node).offsetTop - offset;
    this.#moveTo(node);
  }

  #list() {
    this.#listed = [];
    let deepest = 1;
    const visit = (node) => {
      this.#listed.push(node);
      deepest = Math.max(deepest, node.depth);
      if (this.#isOpen(node)) node.children.forEach(visit);
    };
    visit(nodes[0]);
    const blocks = [];
    for (let first = 0; first < this.#listed.length; first += BLOCK_ROWS) {
      const block = element("div");
      block.style.height = `${Math.min(BLOCK_ROWS, this.#listed.length - first) * ROW_HEIGHT}px`;
      blocks.push(block);
    }
    this.#sheet.replaceChildren(...blocks);
    this.#sheet.style.setProperty("--deepest", deepest);
    if (this.#isWhole) blocks.forEach((block, at) => this.#fill(block, at));
  }

  #moveTo(node) {
    this.#current = node;
    byId("selection").replaceChildren(
      element("strong", "", `Node ${node.id}: `),
      ruleChips(node, () => true),
      element("span", "details", `${counted(node.rows, "row")}: ${words[node.mix]}`),
    );
    const view = this.#view;
    const row = this.#rowOf(node);
    view.querySelector("[aria-selected=true]")?.setAttribute("aria-selected", false);
    row.setAttribute("aria-selected", true);
    view.setAttribute("aria-activedescendant", row.id);
    // Twice, as drawing its neighbours can move it.
    for (let pass = 0; pass < 2; pass++) {
      const lowest = row.offsetTop + row.offsetHeight - view.clientHeight;
      view.scrollTop = Math.min(row.offsetTop, Math.max(view.scrollTop, lowest));
      this.#draw();
    }
  }

  #press(event) {
    const node = this.#current;
    const isOpen = this.#isOpen(node);
    const move = (rows) => {
      const at = this.#listed.indexOf(node) + rows;
      this.#moveTo(this.#listed[Math.max(0, Math.min(this.#listed.length - 1, at))]);
    };
    const page = Math.floor(this.#view.clientHeight / ROW_HEIGHT);
    const action = {
      ArrowDown: () => move(1),
      ArrowUp: () => move(-1),
      ArrowRight: () => (isOpen ? move(1) : this.#toggle(node)),
      ArrowLeft: () => (isOpen ? this.#toggle(node) : this.#moveTo(node.parent ?? node)),
      PageDown: () => move(page),
      PageUp: () => move(-page),
      Home: () => move(-Infinity),
      End: () => move(Infinity),
      Enter: () => this.#toggle(node),
      " ": () => this.#toggle(node),
    }[event.key];
    if (action && !(event.altKey || event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      action();
    }
  }

  #draw() {
    const view = this.#view;
    [...this.#sheet.children].forEach((block, at) => {
      const top = block.offsetTop - view.scrollTop;
      const guess = block.offsetHeight;
      if (block.firstChild || top > view.clientHeight + 200 || top + guess < -200) return;
      this.#fill(block, at);
      if (top < 0) view.scrollTop += block.offsetHeight - guess;
    });
  }

  #fill(block, at) {
    if (block.firstChild) return;
    const listed = this.#listed.slice(at * BLOCK_ROWS, (at + 1) * BLOCK_ROWS);
    block.append(...listed.map((node) => this.#row(node)));
    block.style.height = "";
  }

  #rowOf(node) {
    const at = Math.floor(this.#listed.indexOf(node) / BLOCK_ROWS);
    this.#fill(this.#sheet.children[at], at);
    return byId(`node-${node.id}`);
  }

  #row(node) {
    const isKey = node.children.length > 0;
    const isOpen = this.#isOpen(node);
    const name = element("span", "name", element("span", "condition", words[node.edge]));
    if (!isKey) name.append(labelPill(node));
    else if (!isOpen) name.append(element("span", "folded", counted(node.leaves, "leaf", "leaves")));
    const row = element(
      "div",
      this.#lit.has(node) ? "node lit" : "node",
      element("span", "rails"),
      element("span", "twisty"),
      name,
      element(
        "span",
        "counts",
        element("span", "size", counted(node.rows, "row")),
        mixBar(node),
        element("span", "mix", words[node.mix]),
      ),
    );
    row.style.setProperty("--depth", node.depth);
    row.id = `node-${node.id}`;
    row.dataset.node = node.id;
    row.setAttribute("role", "treeitem");
    row.setAttribute("aria-level", node.depth + 1);
    row.setAttribute("aria-posinset", node.position);
    row.setAttribute("aria-setsize", node.parent?.children.length ?? 1);
    row.setAttribute("aria-selected", node === this.#current);
    if (isKey) row.setAttribute("aria-expanded", isOpen);
    return row;
  }
}
