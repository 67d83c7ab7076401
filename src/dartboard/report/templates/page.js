function sortBy(heading) {
  const table = heading.closest("table");
  const ascending = heading.ariaSort !== "ascending";
  for (const other of heading.parentElement.children) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
  const keyed = [...table.tBodies].map((body) => {
    const cell = body.rows[0].cells[heading.cellIndex];
    return { body, key: cell.dataset.sort ?? cell.textContent };
  });
  const compare = heading.classList.contains("n")
    ? (a, b) => a - b
    : new Intl.Collator(undefined, { numeric: true }).compare;
  // Rows with no value go last in either direction.
  keyed.sort((a, b) => !a.key - !b.key || (ascending ? 1 : -1) * compare(a.key, b.key));
  table.append(...keyed.map(({ body }) => body));
}

function toggleRuns(button) {
  const runs = button.closest("tr").nextElementSibling;
  runs.hidden = !runs.hidden;
  button.ariaExpanded = String(!runs.hidden);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("th button")) sortBy(target.parentElement);
  if (target.matches("button.open")) toggleRuns(target);
});
