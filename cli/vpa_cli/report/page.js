// A click on a heading sorts by that column: numbers largest first, text from A. Another click reverses it.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const isNumber = heading.classList.contains("number");
    const descends = heading.ariaSort ? heading.ariaSort === "ascending" : isNumber;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = descends ? "descending" : "ascending";

    const collator = new Intl.Collator(undefined, { numeric: true });
    const compare = (one, other) =>
      isNumber ? one.dataset.value - other.dataset.value : collator.compare(one.textContent, other.textContent);
    const body = heading.closest("table").tBodies[0];
    const column = heading.cellIndex;
    const rows = [...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column]) * (descends ? -1 : 1));
    for (const row of rows) body.append(row);
  });
}
