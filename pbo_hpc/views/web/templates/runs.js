// Filter and sort the table of runs. Empty cells go last, whichever way it is sorted.
const table = document.getElementById("runs"), body = table.tBodies[0];

document.getElementById("filter").addEventListener("input", ({target}) => {
  const wanted = target.value.toLowerCase();
  for (const row of body.rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
});

table.tHead.addEventListener("click", ({target}) => {
  const sign = target.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const heading of table.tHead.rows[0].cells) heading.removeAttribute("aria-sort");
  target.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyed = [...body.rows].map((row) => [row.cells[target.cellIndex].textContent, row]);
  keyed.sort(([a], [b]) => (!a - !b) || sign * (a - b || a.localeCompare(b)));
  body.replaceChildren(...keyed.map(([, row]) => row));
});
