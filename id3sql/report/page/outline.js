// The tree as an outline that folds. Only the rows in view exist, so size costs nothing.

const ROW_HEIGHT = 32; // pixels
const INDENT = 20;
const ROWS_AT_FIRST = 17;

class Outline {
  #view = byId("outline");
  #sheet = this.#view.appendChild(element("div", "sheet"));
  #open = new Set();
  #lit = new Set();
  #listed = [];
  #current = nodes[0];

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

  /** Unfold the way to a node and bring it into view. */
  reveal(node) {
    for (const step of pathTo(node).slice(0, -1)) this.#open.add(step);
    this.#list();
    this.#moveTo(node);
  }

  /** Light the path to a node, or none. */
  light(node) {
    this.#lit = new Set(pathTo(node));
    if (node) this.reveal(node);
    else this.#draw();
  }

  focus() {
    this.#view.focus();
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
    if (!this.#open.delete(node)) this.#open.add(node);
    this.#list();
    this.#moveTo(node);
  }

  #list() {
    this.#listed = [];
    let deepest = 0;
    const visit = (node) => {
      this.#listed.push(node);
      deepest = Math.max(deepest, node.depth);
      if (this.#open.has(node)) node.children.forEach(visit);
    };
    visit(nodes[0]);
    this.#sheet.style.height = `${this.#listed.length * ROW_HEIGHT}px`;
    this.#sheet.style.setProperty("--deepest", `${deepest * INDENT}px`);
  }

  #moveTo(node) {
    this.#current = node;
    byId("selection").replaceChildren(
      element("strong", "", `Node ${node.id}: `),
      ruleChips(node, () => true),
      element("span", "details", `${counted(node.rows, "row")}: ${words[node.mix]}`),
    );
    const view = this.#view;
    const top = this.#listed.indexOf(node) * ROW_HEIGHT;
    view.scrollTop = Math.min(top, Math.max(view.scrollTop, top + ROW_HEIGHT - view.clientHeight));
    this.#draw();
    view.setAttribute("aria-activedescendant", `node-${node.id}`);
  }

  #press(event) {
    const node = this.#current;
    const isOpen = node.children.length > 0 && this.#open.has(node);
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
    const spare = 20;
    const first = Math.max(0, Math.floor(this.#view.scrollTop / ROW_HEIGHT) - spare);
    const count = Math.ceil(this.#view.clientHeight / ROW_HEIGHT) + 2 * spare;
    this.#sheet.style.paddingTop = `${first * ROW_HEIGHT}px`;
    const inView = this.#listed.slice(first, first + count);
    this.#sheet.replaceChildren(...inView.map((node) => this.#row(node)));
  }

  #row(node) {
    const isKey = node.children.length > 0;
    const isOpen = this.#open.has(node);
    const rails = element("span", "rails");
    rails.style.width = `${node.depth * INDENT}px`;
    const name = element("span", "name", element("span", "condition", words[node.edge]));
    if (!isKey) name.append(labelPill(node));
    else if (!isOpen) name.append(element("span", "folded", counted(node.leaves, "leaf", "leaves")));
    const row = element(
      "div",
      this.#lit.has(node) ? "node lit" : "node",
      rails,
      element("span", "twisty"),
      name,
      element("span", "size", counted(node.rows, "row")),
      mixBar(node),
      element("span", "mix", words[node.mix]),
    );
    row.style.height = `${ROW_HEIGHT}px`;
    row.id = `node-${node.id}`;
    row.dataset.node = node.id;
    row.title = `${words[node.edge]}\n${words[node.mix]}`;
    row.setAttribute("role", "treeitem");
    row.setAttribute("aria-level", node.depth + 1);
    row.setAttribute("aria-posinset", node.position);
    row.setAttribute("aria-setsize", node.parent?.children.length ?? 1);
    row.setAttribute("aria-selected", node === this.#current);
    if (isKey) row.setAttribute("aria-expanded", isOpen);
    return row;
  }
}
