// The form that follows one row down the tree.

/** A list to pick from, so that NULL, '' and 'NULL' stay three choices. */
function categoryField(column) {
  const control = element("select", "", new Option("", ""));
  const choices = ["NULL", ...column.values, "(any other value)"];
  choices.forEach((choice, code) => control.add(new Option(choice, code)));
  const code = () => (control.value === "" ? undefined : Number(control.value));
  return { control, code, extras: [] };
}

function rangeField(column) {
  const control = element("input");
  control.placeholder = column.example && `such as ${column.example}`;
  control.spellcheck = false;
  const setNull = element("button", "", "NULL");
  setNull.type = "button";
  setNull.setAttribute("aria-label", `Set ${column.name} to NULL`);
  setNull.onclick = () => {
    control.value = "NULL";
    control.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const code = () => (control.value.trim() ? binCode(column, control.value) : undefined);
  return { control, code, extras: [setNull] };
}

class RowForm {
  #form = byId("row");
  #outline;
  #fields = columns.map((column, at) => {
    const field = column.values ? categoryField(column) : rangeField(column);
    const label = element("label", "", column.name);
    label.htmlFor = field.control.id = `column-${at}`;
    return { ...field, line: element("div", "field", label, field.control, ...field.extras) };
  });

  constructor(outline) {
    this.#outline = outline;
    // The columns that the most rows are tested on come first.
    const reach = columns.map(() => 0);
    for (const node of nodes) if (node.children.length) reach[node.column] += node.rows;
    const others = [...columns.keys()].filter((at) => at !== nodes[0].column);
    const order = [nodes[0].column ?? [], others.sort((a, b) => reach[b] - reach[a])].flat();
    this.#form.append(...order.map((at) => this.#fields[at].line));
    this.#form.onsubmit = (event) => event.preventDefault();
    this.#form.oninput = () => this.#follow();
    this.#form.onreset = (event) => {
      event.preventDefault();
      for (const { control } of this.#fields) control.value = "";
      this.#follow();
    };
    this.#follow();
  }

  #follow() {
    const codes = this.#fields.map((field) => field.code());
    const isGiven = this.#fields.map(({ control }) => control.value.trim() !== "");
    const node = locate(codes);
    const { column } = node;
    let state = "answered";
    if (column !== undefined && codes[column] === undefined) {
      state = isGiven[column] ? "unreadable" : "waiting";
    } else if (column !== undefined && data.refusesUnseen) {
      state = "refused";
    }
    const used = new Set(pathTo(node).map((step) => step.column));
    this.#fields.forEach(({ control, line }, at) => {
      line.classList.toggle("used", used.has(at));
      line.classList.toggle("next", state === "waiting" && at === column);
      control.setAttribute("aria-invalid", isGiven[at] && codes[at] === undefined);
    });
    this.#outline.light(isGiven.includes(true) ? node : undefined);
    Object.assign(byId("answer").dataset, { state, node: node.id });
    byId("answer").replaceChildren(...this.#answer(node, state));
  }

  #answer(node, state) {
    const column = columns[node.column];
    const name = column && element("strong", "", column.name);
    const say = (...parts) => element("p", "", ...parts);
    if (state === "waiting") {
      const soFar = `${counted(node.rows, "training row")} so far: ${words[node.mix]}`;
      return [say("Give a value for ", name, "."), element("p", "faint", soFar)];
    }
    if (state === "unreadable") {
      const form = column.kind.startsWith("date") ? "a date such as 2024-01-31 13:45" : "a number";
      return [say(name, ` takes ${form}, or NULL.`)];
    }
    const noBranch = ["The tree has no branch for this value of ", name];
    if (state === "refused") {
      return [say(...noBranch, ", and was trained with --on-unseen error.")];
    }
    const chances = node.likeliest.map(([label, share]) => `${words[label]} ${words[share]}`);
    const source = `${counted(node.rows, "training row")} at node ${node.id}`;
    return [
      element("p", "verdict", labelPill(node)),
      say(`Probability: ${chances.join(", ")}`),
      element("p", "faint", ...(column ? [...noBranch, ". "] : []), `From the ${source}.`),
    ];
  }
}
