// A sortable table that draws only the rows in sight, so that 10,000 layers cost as little as 13.

const ROW_PX = 24;
const SPARE_ROWS = 12;

// A column has a `key`, `title`, `cell(row)` and `value(row)` to sort by, and may have a `width`
// (without one it takes what is left), `help`, `footer`, `numeric` and `pinned`.
// `sort` is {key, descending}, and is changed in place, so it can outlive one grid.
function grid({ label, columns, rows, sort, isSelected, select }) {
  const head = el("thead");
  const body = el("tbody");
  const least = columns.reduce((sum, column) => sum + (column.width ?? 90), 0);
  const pinnedAt = (index) => columns.slice(0, index).reduce((sum, each) => sum + each.width, 0);
  const cell = (tag, column, index, ...content) => {
    const node = el(tag, ...content);
    node.dataset.column = column.key;
    node.classList.toggle("number", Boolean(column.numeric));
    node.classList.toggle("pinned", Boolean(column.pinned));
    if (column.pinned) node.style.left = `${pinnedAt(index)}px`;
    return node;
  };
  const footers = columns.map((column, index) => cell("td", column, index, column.footer));
  const table = el("table", { style: { minWidth: `${least}px` }, "aria-rowcount": rows.length },
    el("colgroup", columns.map(({ width }) => el("col", { style: width && { width: `${width}px` } }))),
    head,
    body,
    columns.some((column) => column.footer) && el("tfoot", el("tr", footers)));
  const node = el("div.grid",
    { tabindex: 0, role: "group", "aria-label": label, onscroll: () => draw(), onkeydown: move },
    table);
  let sorted = rows;
  let drawn = "";

  function arrange() {
    const by = columns.find((column) => column.key === sort.key) ?? columns[0];
    const sign = sort.descending ? -1 : 1;
    // The unknown come last, whichever the direction.
    sorted = rows
      .map((row) => [by.value(row), row])
      .sort(([a], [b]) => (a == null) - (b == null) || sign * ((a > b) - (a < b)))
      .map(([, row]) => row);
    fill(head, el("tr", columns.map((column, index) => {
      const order = column === by && (sort.descending ? "descending" : "ascending");
      const sortBy = () => {
        sort.descending = column === by ? !sort.descending : Boolean(column.numeric);
        sort.key = column.key;
        node.scrollTop = 0;
        arrange();
        head.querySelectorAll("th")[index].firstChild.focus({ preventScroll: true });
      };
      // A long event name may break after an underscore.
      const words = column.title.split(/(?<=_)/).map((word) => [word, el("wbr")]);
      return cell("th", column, index, { scope: "col", "aria-sort": order },
        column.title && button(words, sortBy, column.help));
    })));
    draw(true);
  }

  function draw(always) {
    const first = Math.max(0, Math.floor(node.scrollTop / ROW_PX) - SPARE_ROWS);
    const last = Math.min(sorted.length, first + Math.ceil(innerHeight / ROW_PX) + 2 * SPARE_ROWS);
    if (!always && drawn === `${first} ${last}`) return;
    drawn = `${first} ${last}`;
    const gap = (count) => count > 0 && el("tr", { style: { height: `${count * ROW_PX}px` } });
    const lines = sorted.slice(first, last).map((row) =>
      el("tr.row", { class: isSelected?.(row) && "selected", onclick: () => select?.(row) },
        columns.map((column, index) => cell("td", column, index, column.cell(row)))));
    fill(body, gap(first), lines, gap(sorted.length - last));
  }

  function move(event) {
    const steps = { ArrowDown: 1, ArrowUp: -1, Home: -sorted.length, End: sorted.length };
    if (!select || !steps[event.key] || !sorted.length) return;
    event.preventDefault();
    const next = sorted.findIndex(isSelected) + steps[event.key];
    select(sorted[Math.min(Math.max(next, 0), sorted.length - 1)]);
  }

  function showSelected() {
    const top = isSelected ? sorted.findIndex(isSelected) * ROW_PX : -1;
    const room = node.clientHeight - head.offsetHeight - 2 * ROW_PX;
    if (top >= 0 && room > 0) node.scrollTop = Math.min(top, Math.max(node.scrollTop, top - room));
    draw(true);
  }

  arrange();
  requestAnimationFrame(showSelected);
  return { node, showSelected };
}

// The arrows reach the layers without a click on them first.
addEventListener("keydown", (event) => {
  if (!event.key.startsWith("Arrow") || event.target.closest("input, select, [tabindex]")) return;
  const target = document.querySelector(".pane [tabindex]");
  if (!target) return;
  event.preventDefault();
  target.focus({ preventScroll: true });
  target.dispatchEvent(new KeyboardEvent("keydown", { key: event.key }));
});
