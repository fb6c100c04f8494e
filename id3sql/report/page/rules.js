// The table of rules, one a leaf, to sort and search.

const RULES_A_PAGE = 25;

class Rules {
  #all = nodes.filter((node) => !node.children.length).map((node) => ({
    node,
    steps: ruleSteps(node),
  }));
  #filters = new Filters(() => this.#search());
  #headers = [...document.querySelectorAll("[data-sort]")];
  #found = [];
  #isWhole = false;

  constructor() {
    for (const header of this.#headers) header.onclick = () => this.#sortBy(header);
    byId("more-rules").onclick = () => this.#showMore().querySelector("button").focus();
    this.#sortBy(this.#headers.find((header) => header.dataset.sort === "rows"));
  }

  /** Show every rule that was found, with all its values, or go back to the first few. */
  setWhole(isWhole) {
    if (isWhole === this.#isWhole) return;
    this.#isWhole = isWhole;
    this.#search();
  }

  #sortBy(header) {
    const key = header.dataset.sort;
    const before = header.getAttribute("aria-sort");
    const descends = before ? before === "ascending" : key === "rows" || key === "share";
    for (const other of this.#headers) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descends ? "descending" : "ascending");
    const collator = new Intl.Collator("en", { numeric: true });
    const compare =
      {
        label: (a, b) =>
          "amount" in a.node
            ? a.node.amount - b.node.amount
            : collator.compare(words[a.node.label], words[b.node.label]),
        length: (a, b) => a.steps.length - b.steps.length,
      }[key] ?? ((a, b) => a.node[key] - b.node[key]);
    this.#all.sort((a, b) => (descends ? compare(b, a) : compare(a, b)));
    this.#search();
  }

  #search() {
    const { tests } = this.#filters;
    this.#found = this.#all.filter(({ node }) => tests.every((test) => test(node)));
    const all = counted(this.#all.length, "rule");
    const found = wholeNumbers.format(this.#found.length);
    byId("rule-count").textContent = tests.length ? `${found} of ${all}` : all;
    byId("rule-rows").replaceChildren();
    this.#showMore();
  }

  /** Returns the first row that it added. */
  #showMore() {
    const body = byId("rule-rows");
    const shown = body.children.length;
    const more = this.#found.slice(shown, this.#isWhole ? undefined : shown + RULES_A_PAGE);
    const rows = more.map(({ node }) => body.appendChild(this.#row(node)));
    byId("more-rules").hidden = body.children.length === this.#found.length;
    return rows[0];
  }

  #row(node) {
    const link = element("button", "link", String(node.id));
    link.value = node.id;
    link.setAttribute("aria-label", `Show node ${node.id} in the tree`);
    // A long list of values is spelled out where it would hide one that was asked for.
    const asked = [...this.#filters.phrases, byId("filter-value").value]
      .map((phrase) => phrase.split("=").at(-1).trim().toLowerCase())
      .filter(Boolean);
    const isWhole = ({ test, fullTest }) =>
      this.#isWhole ||
      asked.some((text) => lowered[fullTest].includes(text) && !lowered[test].includes(text));
    const share = element("span", "share", "amount" in node ? "" : mixBar(node), words[node.shareWords]);
    share.title = words[node.mix];
    const rows = wholeNumbers.format(node.rows);
    const cells = [link, ruleChips(node, isWhole), labelPill(node), rows, share];
    const row = element("tr", "", ...cells.map((cell) => element("td", "", cell)));
    row.cells[0].dataset.name = "node";
    row.cells[1].className = "conditions";
    row.cells[3].dataset.name = "rows";
    return row;
  }
}
