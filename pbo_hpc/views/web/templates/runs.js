// Filter and sort the table of runs. Empty cells go last, whichever way it is sorted.
const table = document.getElementById("runs"), body = table.tBodies[0];
const filter = document.getElementById("filter");

// Each word must be found within one cell.
function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const row of body.rows) {
    const cells = [...row.cells].map((cell) => cell.textContent.toLowerCase());
    row.hidden = !words.every((word) => cells.some((cell) => cell.includes(word)));
  }
}
filter.addEventListener("input", applyFilter);

table.tHead.addEventListener("click", ({target}) => {
  const chosen = target.closest("th");
  const sign = chosen.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const heading of table.tHead.rows[0].cells) heading.removeAttribute("aria-sort");
  chosen.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyed = [...body.rows].map((row) => [row.cells[chosen.cellIndex].textContent, row]);
  keyed.sort(([a], [b]) => (!a - !b) || sign * (a - b || a.localeCompare(b)));
  body.replaceChildren(...keyed.map(([, row]) => row));
});

// A link to a run lifts a filter that hides it, and the run lands below the sticky heading.
function reveal(hash) {
  const row = document.getElementById(hash.slice(1));
  if (!body.contains(row)) return;
  if (row.hidden) {
    filter.value = "";
    applyFilter();
  }
  row.style.scrollMarginTop = `${table.tHead.offsetHeight + 4}px`;
}
document.addEventListener("click", ({target}) => reveal(target.closest("a")?.hash ?? ""));
addEventListener("hashchange", () => {
  reveal(location.hash);
  document.querySelector("tr:target")?.scrollIntoView();
});
reveal(location.hash);
