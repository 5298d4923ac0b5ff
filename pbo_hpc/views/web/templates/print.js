// Fit the report to paper: 670 px is the width of A4 within its margins.
const PAPER = 670, printing = matchMedia("print");

// A chart is not drawn again for printing, so it is scaled from its width on the screen.
const measuring = new ResizeObserver((entries) => {
  for (const {target, contentRect: {width}} of printing.matches ? [] : entries) {
    const room = target.closest(".panels") ? PAPER / 2 - 10 : PAPER;
    target.style.setProperty("--width", `${width}px`);
    target.style.setProperty("--scale", Math.min(1, room / width));
  }
});
for (const figure of document.querySelectorAll("figure")) measuring.observe(figure);

// A table that is too wide is printed in parts, each of which repeats its first column.
function splitTables() {
  for (const old of document.querySelectorAll(".parts")) old.remove();
  for (const table of document.querySelectorAll(".scroll > table")) {
    const holder = document.createElement("div"), whole = table.cloneNode(true);
    holder.className = "parts measured";
    for (const each of [whole, ...whole.querySelectorAll("[id]")]) each.removeAttribute("id");
    // Chromium leaves buttons out of a heading that it repeats on the next page.
    for (const button of whole.querySelectorAll("button")) button.replaceWith(...button.childNodes);
    holder.append(whole);
    table.parentElement.after(holder);
    const [first, ...widths] = [...whole.rows[0].cells].map((cell) => cell.offsetWidth + 1);
    let part = 0, used = first;
    const partOf = widths.map((width) => {
      if (used > first && used + width > PAPER) [part, used] = [part + 1, first];
      used += width;
      return part;
    });
    holder.className = "parts";
    holder.replaceChildren(...[...new Set(partOf)].map((shown) => {
      const copy = whole.cloneNode(true);
      for (const row of copy.rows) {
        [...row.cells].slice(1).forEach((cell, index) => partOf[index] === shown || cell.remove());
      }
      return copy;
    }));
  }
}
addEventListener("beforeprint", splitTables);
printing.addEventListener("change", ({matches}) => matches && splitTables());
