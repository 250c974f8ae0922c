// The list of boards.

function boardList(boards, chosen, live) {
  const index = boards.indexOf(chosen);
  const bridges = groupBy(boards, (board) => board.info.bridge);
  return [...bridges].map(([bridge, members]) => {
    const away = live && members.every((board) => board.info.error?.code === "bridge_offline");
    return [
      el("h2.label", el("span.clip", `Bridge ${bridge}`), away && badge("error", "offline")),
      members.map((board) => {
        const card = boardCard(board, board === chosen, live);
        return board === boards[(index + 1) % boards.length] ? withKey("b", card) : card;
      }),
    ];
  });
}

function boardCard({ address, info, job }, isChosen, live) {
  const { identity } = info;
  const [tone, state] = !live
    ? ["dim", "unknown"]
    : info.error?.code === "detached"
      ? ["warning", "detached"]
      : !info.online
        ? ["error", "offline"]
        : info.running
          ? ["busy", job?.command === "start" ? "recording" : "running"]
          : ["good", "idle"];
  const errors = Object.entries(info.link)
    .filter(([, count]) => count > 0)
    .map(([name, count]) => `${name.replaceAll("_", " ")} ${asCount(count)}`);
  const line = (kind, parts) => {
    const text = parts.filter(Boolean).join(" · ");
    return text && el("div.clip", { class: kind, title: text }, text);
  };
  return el(
    "a.card",
    {
      ...linkTo({ board: address, run: null, base: null }),
      "aria-current": String(isChosen),
      "data-board": address,
    },
    el(
      "div.label",
      el("b.clip", info.name),
      identity && originBadge(identity, (word) => word.slice(0, 3)),
      el("span.grow"),
      el("span.state", { class: tone, title: info.error?.message }, state),
    ),
    line("dim", [identity?.chip, identity?.model]),
    line(
      "dim",
      Object.entries(info.labels).map((pair) => pair.join("=")),
    ),
    live && info.holder && line("warning", [`held by ${info.holder.owner}`]),
    live && info.queue.length > 0 && line("busy", [`${asCount(info.queue.length)} queued`]),
    errors.length > 0 && el("div.warning", `link: ${errors.join(", ")}`),
    live && info.running && progressBar(job),
  );
}

// With no known total, it has no value and shows only that something runs.
const progressBar = (job) =>
  el("progress", { max: job?.progress?.total, value: job?.progress?.total && job.progress.done });

// Another board or result, in the view that is open when the link is followed.
function linkTo(changes) {
  const address = () => place.with({ layer: null, ...changes });
  return { href: address(), onclick: (event) => (event.currentTarget.href = address()) };
}
