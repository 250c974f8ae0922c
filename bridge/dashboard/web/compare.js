// The shown result against a base. The server pairs the layers and judges each change.

const VERDICTS = {
  more: ["error", "more"],
  less: ["good", "less"],
  same: ["dim", "same"],
  noise: ["dim", "within noise"],
};

// `boards` are addresses. The base is kept in the URL as BRIDGE/BOARD/ID.
function comparePane({ result }, board, boards) {
  const [, named, namedRun] = place.get("base")?.match(/^(.+)\/([^/]+)$/) ?? [];
  const runs = el("span");
  const metric = el("span");
  const outcome = el("div.stack");

  function listRuns(baseBoard, wanted) {
    fill(runs);
    fill(metric);
    answerIn(outcome, "Listing results…", call("history", { board: baseBoard }), (jobs) => {
      const usable = jobs.filter((job) => hasResult(job) && job.valid && job.command !== "tensors");
      const others = usable.filter((job) => baseBoard !== board || job.id !== result.id);
      const options = others.map((job) => [
        job.id,
        `${asMoment(job.finished)} ${jobTitle(job)} ${job.id}`,
      ]);
      if (wanted && !options.some(([id]) => id === wanted)) options.push([wanted, wanted]);
      if (!options.length) return notice("That board has no other valid result to compare with.");
      const earlier = others.find((job) => job.finished <= result.started);
      const run = wanted ?? earlier?.id ?? options[0][0];
      const answer = el("div.stack");
      const show = (baseRun) => {
        const question = { board, run: result.id, base_board: baseBoard, base_run: baseRun };
        fill(metric);
        answerIn(answer, "Comparing…", call("compare", question), (found) =>
          comparisonView(found, metric),
        );
      };
      fill(
        runs,
        chooser("Base result", options, run, (id) => {
          place.note({ base: `${baseBoard}/${id}` });
          show(id);
        }),
      );
      if (!wanted && baseBoard !== board) place.note({ base: `${baseBoard}/${run}` });
      show(run);
      return answer;
    });
  }

  listRuns(named ?? board, namedRun);
  const choices = [...new Set([...boards, named ?? board])].map((each) => [each, each]);
  const tools = el(
    "div.tools",
    chooser("Base board", choices, named ?? board, (other) => {
      place.note({ base: null });
      listRuns(other);
    }),
    runs,
    metric,
  );
  return { node: el("div.stack.compare", tools, outcome), wide: true };
}

function comparisonView(comparison, chooserSlot) {
  const quantities = comparison.quantities.map((key) => ({
    key,
    title: COSTS.find((cost) => cost.key === key)?.title ?? shortName(key),
    format: key === "elapsed_us" ? asTenths : asCount,
  }));
  const sort = { key: "order" };
  const node = el("div.stack");
  const draw = () => {
    const quantity = chosenQuantity(quantities);
    const total = own(comparison.total, quantity.key);
    const rows = comparison.rows.map((row, order) => ({ ...row, order }));
    const columns = changeColumns(rows, quantity, total);
    fill(
      node,
      el(
        "p.verdict.label",
        total
          ? [
              `${quantity.title}: ${quantity.format(total.base)} → ${quantity.format(total.new)}`,
              el(
                "b",
                { class: VERDICTS[total.verdict][0] },
                `${signed(asChange, total.fraction)} ${VERDICTS[total.verdict][1]}`,
              ),
              meanBadge(total),
            ]
          : `${quantity.title}: one of the totals is not known.`,
        originBadge(comparison.base, (word) => `${word} BASE`),
      ),
      el(
        "div.notes",
        comparison.notes.map(({ code, message }) =>
          el("p.finding", badge("warning", code), " ", message),
        ),
      ),
      grid({ label: "Comparison", columns, rows, sort }).node,
    );
  };
  fill(chooserSlot, quantityChooser("Compare", quantities, draw));
  draw();
  return node;
}

const meanBadge = (change) =>
  change?.statistic === "mean" &&
  badge("plain", "means", "Only some inferences changed, so these are means and not medians");

// An emulator's change of one instruction is real, and must not read as none.
const asChange = (fraction) =>
  fraction > 0 && fraction < 0.00005 ? "<0.01%" : `${asRatio(100 * fraction)}%`;
const signed = (format, value) =>
  value == null ? UNKNOWN : `${value > 0 ? "+" : value < 0 ? "−" : ""}${format(Math.abs(value))}`;

function changeColumns(rows, { key, format }, total) {
  const change = (row) => own(row.changes, key);
  const side = (name) => (row) =>
    change(row)?.[name] ?? (row[name].length === 1 ? own(row[name][0].values, key) : null);
  const number = (title, value, write, footer) => ({
    key: title,
    title,
    width: 100,
    numeric: true,
    value,
    cell: (row) => write(value(row)),
    footer: write(footer),
  });
  const names = (layers, field) => layers.map((layer) => layer[field]).join(" + ");
  const both = (row, field) =>
    [...new Set([names(row.base, field), names(row.new, field)])].filter(Boolean).join(" → ");
  const remarks = (row) => [
    row.relation !== "paired" && badge("limit", row.relation),
    row.reshaped && badge("warning", "reshaped", "Its shapes or MAC counts differ"),
    row.doubtful && badge("warning", "doubtful", "Another pairing fits about as well"),
    change(row) &&
      el("span", { class: VERDICTS[change(row).verdict][0] }, VERDICTS[change(row).verdict][1]),
    meanBadge(change(row)),
  ];
  const most = largest(rows.flatMap((row) => [side("base")(row), side("new")(row)])) || 1;
  const pair = (row) =>
    el(
      "div.pair",
      ["base", "new"].map((name) =>
        el("i", {
          class: name === "new" ? (change(row)?.verdict ?? "same") : "base",
          title: name,
          style: { width: percent((side(name)(row) ?? 0) / most) },
        }),
      ),
    );
  const text = (field) => (row) =>
    el(
      "span",
      {
        title: both(row, field),
        style: field === "tag" && { paddingLeft: `${12 * Math.min(row.depth, 6)}px` },
      },
      both(row, field),
    );
  return [
    { key: "order", title: "#", width: 84, value: (row) => row.order, cell: text("path") },
    {
      key: "tag",
      title: "Layer",
      width: 200,
      value: (row) => both(row, "tag"),
      cell: text("tag"),
      footer: "Total",
    },
    { key: "bars", title: "", cell: pair },
    number("Base", side("base"), format, total?.base),
    number("New", side("new"), format, total?.new),
    number(
      "Change",
      (row) => change(row)?.delta,
      (value) => signed(format, value),
      total?.delta,
    ),
    number(
      "Change %",
      (row) => change(row)?.fraction,
      (value) => signed(asChange, value),
      total?.fraction,
    ),
    {
      key: "verdict",
      title: "Verdict",
      width: 220,
      footer: meanBadge(total),
      value: (row) => change(row)?.verdict ?? row.relation,
      cell: (row) => el("div.label", remarks(row)),
    },
  ];
}
