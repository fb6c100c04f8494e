// Start the page.

const outline = new Outline();
const rules = new Rules();
new RowForm(outline);
startSlider();

for (const listing of document.querySelectorAll(".listing tbody")) {
  listing.onclick = (event) => {
    const node = nodes[event.target.closest("button")?.value];
    if (node) outline.show(node);
  };
}

// Paper has no folds and no further pages to ask for.
const paper = matchMedia("print");
const setPrinting = (isPrinting) => [outline, rules].forEach((each) => each.setWhole(isPrinting));
paper.onchange = () => setPrinting(paper.matches);
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(paper.matches));
