// Which rules the search box and the filters let through. Each test takes a rule's leaf.

const lowered = words.map((text) => text.toLowerCase());
const sameText = (text, typed) => [typed, `"${typed}"`].includes(text.toLowerCase());

/** The code of a value as it is typed or shown; undefined if the column has none such. */
function codeOf(column, typed) {
  if (!column.values) return binCode(column, typed);
  const choices = ["NULL", ...column.values];
  const exact = choices.indexOf(typed);
  const at = exact < 0 ? choices.findIndex((each) => sameText(each, typed.toLowerCase())) : exact;
  return at < 0 ? undefined : at;
}

/** The rule tests the column and, given a code, lets that through. Its words may not name it. */
function testsColumn(at, ...codes) {
  return (leaf) => {
    const steps = pathTo(leaf).filter((step) => step.parent?.column === at);
    return steps.length > 0 && steps.every((step) => codes.every((code) => takes(step, code)));
  };
}

/** A phrase is `column = value`, a class, a category of any column, or else text to look for. */
function phraseTest(phrase) {
  const typed = phrase.toLowerCase();
  for (const [at, column] of columns.entries()) {
    const name = column.name.toLowerCase();
    const value = typed.startsWith(name) && /^\s*=\s*(\S.*)/.exec(phrase.slice(name.length));
    if (value) return testsColumn(at, codeOf(column, value[1]));
  }
  if (data.classes.some((label) => sameText(words[label], typed))) {
    return (leaf) => sameText(words[leaf.group], typed);
  }
  const asValue = columns.flatMap((column, at) => {
    const code = column.values && codeOf(column, phrase);
    return code ? [testsColumn(at, code)] : [];
  });
  if (asValue.length) return (leaf) => asValue.some((test) => test(leaf));
  const hits = lowered.map((text) => text.includes(typed));
  return (leaf) => hits[leaf.label] || ruleSteps(leaf).some((step) => hits[step.fullTest]);
}

class Filters {
  constructor(onChange) {
    const [label, column, value] = ["class", "column", "value"].map((id) => byId(`filter-${id}`));
    for (const each of data.classes) label.add(new Option(words[each], each));
    columns.forEach((each, at) => column.add(new Option(each.name, at)));
    byId("filters").onsubmit = (event) => event.preventDefault();
    byId("search").oninput = onChange;
    byId("filters").oninput = (event) => {
      if (event.target === column) {
        const known = columns[column.value]?.values ?? [];
        byId("known-values").replaceChildren(...known.map((each) => new Option(each)));
        Object.assign(value, { value: "", disabled: column.value === "" });
      }
      onChange();
    };
  }

  /** Commas or "and" part the phrases. */
  get phrases() {
    const parts = byId("search").value.split(/, | and /i);
    return parts.map((phrase) => phrase.trim()).filter(Boolean);
  }

  /** A rule must pass them all. */
  get tests() {
    const [label, column, value, rows] = ["class", "column", "value", "rows"].map((id) =>
      byId(`filter-${id}`).value.trim(),
    );
    const codes = value ? [codeOf(columns[column], value)] : [];
    return [
      ...this.phrases.map(phraseTest),
      label && ((leaf) => leaf.group === Number(label)),
      column && testsColumn(Number(column), ...codes),
      rows && ((leaf) => leaf.rows >= Number(rows)),
    ].filter(Boolean);
  }
}
