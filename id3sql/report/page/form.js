// The form that follows one row down the tree.

/** A list to pick from, so that NULL, '' and 'NULL' stay three choices. */
function categoryField(column) {
  const control = element("select", "", new Option("", ""));
  const choices = ["NULL", ...column.values, "(any other value)"];
  choices.forEach((choice, code) => control.add(new Option(choice, code)));
  return { control, code: () => Number(control.value), extras: [] };
}

/** It serves a column and any of its date parts. */
function typedField(column, name) {
  const control = element("input");
  const moment = column.part === "hour" ? "2026-01-31 13:45" : "2026-01-31";
  control.placeholder = column.part ? moment : column.example && `such as ${column.example}`;
  control.spellcheck = false;
  const setNull = element("button", "", "NULL");
  setNull.type = "button";
  setNull.setAttribute("aria-label", `Set ${name} to NULL`);
  setNull.onclick = () => {
    control.value = "NULL";
    control.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const code = (each) => (each.part ? partCode : binCode)(each, control.value);
  return { control, code, extras: [setNull] };
}

class RowForm {
  #form = byId("row");
  #outline;
  #fields = data.inputs.map((name, at) => {
    const column = columns.findLast((each) => each.input === at);
    const field = column.values && !column.part ? categoryField(column) : typedField(column, name);
    const label = element("label", "", name);
    label.htmlFor = field.control.id = `column-${at}`;
    return { ...field, line: element("div", "field", label, field.control, ...field.extras) };
  });

  constructor(outline) {
    this.#outline = outline;
    // The columns that the most rows are tested on come first.
    const inputOf = (node) => columns[node.column]?.input;
    const reach = data.inputs.map(() => 0);
    for (const node of nodes) if (node.children.length) reach[inputOf(node)] += node.rows;
    const others = [...reach.keys()].filter((at) => at !== inputOf(nodes[0]));
    const order = [inputOf(nodes[0]) ?? [], others.sort((a, b) => reach[b] - reach[a])].flat();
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
    const isGiven = this.#fields.map(({ control }) => control.value.trim() !== "");
    const codes = columns.map((each) =>
      isGiven[each.input] ? this.#fields[each.input].code(each) : undefined,
    );
    const node = locate(codes);
    const stops = locateAll(codes);
    const lacking = [node, ...stops].find((stop) => stop.children.length && codes[stop.column] === undefined);
    const column = columns[(lacking ?? node).column];
    const input = column?.input;
    let state = "answered";
    if (lacking) {
      state = isGiven[input] ? "unreadable" : "waiting";
    } else if (column && data.refusesUnseen) {
      state = "refused";
    }
    const used = new Set(pathTo(node).map((step) => columns[step.column]?.input));
    this.#fields.forEach(({ control, line }, at) => {
      const isRead = codes[columns.findIndex((each) => each.input === at)] !== undefined;
      line.classList.toggle("used", used.has(at));
      line.classList.toggle("next", state === "waiting" && at === input);
      control.setAttribute("aria-invalid", isGiven[at] && !isRead);
    });
    this.#outline.light(isGiven.includes(true) ? node : undefined);
    Object.assign(byId("answer").dataset, { state, node: node.id });
    byId("answer").replaceChildren(...this.#answer(node, stops, column, state));
  }

  #answer(node, stops, column, state) {
    const name = column && element("strong", "", data.inputs[column.input]);
    const say = (...parts) => element("p", "", ...parts);
    if (state === "waiting") {
      const soFar = `${counted(node.rows, "training row")} so far: ${words[node.mix]}`;
      return [say("Give a value for ", name, "."), element("p", "faint", soFar)];
    }
    if (state === "unreadable") {
      const isDate = column.part || column.kind.startsWith("date");
      const form = isDate ? "a date such as 2024-01-31 13:45" : "a number";
      return [say(name, ` takes ${form}, or NULL.`)];
    }
    const noBranch = ["The tree has no branch for this value of ", name];
    if (state === "refused") {
      return [say(...noBranch, ", and was trained with --on-unseen error.")];
    }
    const own = {
      label: words[node.label],
      colour: words[node.colour],
      chances: node.likeliest.map(([label, share]) => `${words[label]} ${words[share]}`),
    };
    const { label, colour, chances, value } = sum ? summedAnswer(node, stops) : own;
    const verdict = element("p", "verdict", pill(label, colour));
    if (sum) verdict.dataset.value = value;
    const isOverruled = data.hasReasonsByLabel && label !== own.label;
    const source = `${counted(node.rows, "training row")} at node ${node.id}`;
    const reasons = (isOverruled ? [] : node.reasons).map((each) => element("li", "", words[each]));
    const raised = `What raised ${words[node.reasonsFor]}, strongest first:`;
    return [
      verdict,
      say(chances.length ? `Probability: ${chances.join(", ")}` : `Its rule's rows: ${words[node.mix]}`),
      element("p", "faint", data.decision),
      say(sum ? "From all trees. The readable one has " : "Because ", ruleChips(node)),
      ...(reasons.length ? [say(raised), element("ol", "reasons", ...reasons)] : []),
      element("p", "faint", ...(column ? [...noBranch, ". "] : []), `From the ${source}.`),
    ];
  }
}
