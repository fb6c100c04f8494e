// The table of rules, one a leaf, to sort and search.

const RULES_A_PAGE = 25;

class Rules {
  #all = nodes.filter((node) => !node.children.length).map((node) => ({
    node,
    steps: ruleSteps(node),
  }));
  #lowered = words.map((text) => text.toLowerCase());
  #headers = [...document.querySelectorAll("[data-sort]")];
  #found = [];
  #terms = [];

  constructor(outline) {
    for (const header of this.#headers) header.onclick = () => this.#sortBy(header);
    byId("search").oninput = () => this.#search();
    byId("more-rules").onclick = () => this.#showMore().querySelector("button").focus();
    byId("rule-rows").onclick = (event) => {
      const node = nodes[event.target.closest("button")?.value];
      if (!node) return;
      outline.reveal(node);
      outline.focus();
    };
    this.#sortBy(this.#headers.find((header) => header.dataset.sort === "rows"));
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
        label: (a, b) => collator.compare(words[a.node.label], words[b.node.label]),
        length: (a, b) => a.steps.length - b.steps.length,
      }[key] ?? ((a, b) => a.node[key] - b.node[key]);
    this.#all.sort((a, b) => (descends ? compare(b, a) : compare(a, b)));
    this.#search();
  }

  /** Commas or "and" part the phrases, and a rule must have them all. */
  #search() {
    const phrases = byId("search").value.toLowerCase().split(/, | and /);
    this.#terms = phrases.map((phrase) => phrase.trim()).filter(Boolean);
    const hits = this.#terms.map((term) => this.#lowered.map((text) => text.includes(term)));
    this.#found = this.#all.filter(({ node, steps }) =>
      hits.every((hit) => hit[node.label] || steps.some((step) => hit[step.fullTest])),
    );
    const all = counted(this.#all.length, "rule");
    const found = wholeNumbers.format(this.#found.length);
    byId("rule-count").textContent = this.#terms.length ? `${found} of ${all}` : all;
    byId("rule-rows").replaceChildren();
    this.#showMore();
  }

  /** Returns the first row that it added. */
  #showMore() {
    const body = byId("rule-rows");
    const shown = body.children.length;
    const rows = this.#found.slice(shown, shown + RULES_A_PAGE).map(({ node }) => this.#row(node));
    body.append(...rows);
    byId("more-rules").hidden = body.children.length === this.#found.length;
    return rows[0];
  }

  #row(node) {
    const link = element("button", "link", String(node.id));
    link.value = node.id;
    link.setAttribute("aria-label", `Show node ${node.id} in the tree`);
    // A long list of values is spelled out where the search found one that it would hide.
    const isWhole = ({ test, fullTest }) =>
      this.#terms.some(
        (term) => this.#lowered[fullTest].includes(term) && !this.#lowered[test].includes(term),
      );
    const share = element("span", "share", mixBar(node), words[node.shareWords]);
    share.title = words[node.mix];
    const rows = wholeNumbers.format(node.rows);
    const cells = [link, ruleChips(node, isWhole), labelPill(node), rows, share];
    return element("tr", "", ...cells.map((cell) => element("td", "", cell)));
  }
}
