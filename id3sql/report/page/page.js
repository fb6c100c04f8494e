// Start the page.

const outline = new Outline();
new Rules(outline);
new RowForm(outline);
