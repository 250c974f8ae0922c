// A board's stored jobs.

const hasResult = (job) => job.valid != null && !job.evicted;

function historyList(board, jobs, shown, following) {
  const results = jobs.filter(hasResult);
  const index = results.findIndex((job) => job.id === shown);
  const keys = new Map([
    [results[index + 1], "j"],
    [results[index - 1], "k"],
  ]);
  const today = asMoment(Date.now()).slice(0, 10);
  const rows = jobs.map((job) => {
    const moment = asMoment(job.finished ?? job.accepted);
    const row = el(
      "a.run.label",
      {
        ...linkTo({ board, run: job.id }),
        "aria-current": String(job.id === shown),
        title: [job.id, job.group, moment].filter(Boolean).join("\n"),
      },
      el("span.dim", moment.startsWith(today) ? moment.slice(11) : moment.slice(5, 16)),
      el("span.clip", jobTitle(job)),
      el("span.grow"),
      job.valid === false ? invalidBadge() : jobBadge(job),
    );
    return keys.has(job) ? withKey(keys.get(job), row) : row;
  });
  const newest = el("a.mode", linkTo({ board, run: null }), "follow newest");
  return [
    el(
      "h2.label",
      "History",
      el("span.grow"),
      following ? el("span.mode", "following newest") : withKey("n", newest),
    ),
    rows.length ? rows : el("p.dim", "No jobs yet."),
    jobs.length >= DATA.limits.history && el("p.dim", "pmu-bridge runs lists older ones."),
  ];
}

function jobBadge({ status, evicted }) {
  if (evicted) return badge("plain", "evicted", "The store has dropped its result");
  const kinds = { failed: "error", running: "limit" };
  return status !== "done" && badge(kinds[status] ?? "plain", status);
}
