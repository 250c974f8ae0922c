// The dashboard: puts the live state, the chosen board's history and the URL on the screen.

const parts = {
  link: el("span.state.clip"),
  trouble: el("p.banner.error", { role: "alert", hidden: true }),
  boards: el("nav.boards", { "aria-label": "Boards" }),
  history: el("nav.history", { "aria-label": "History" }),
  controls: el("div"),
  stage: el("div.stack"),
  log: logPanel(),
};

let state = { connected: false, problem: null, boards: [], missed: 0 };
let where = "";
let lost = null; // why the server cannot be heard
let bench = null; // the chosen board's address, controls, jobs, and the job started from here

function drawAll() {
  const live = !lost && state.connected && !state.problem;
  const trouble = lost ?? state.problem?.message;
  fill(parts.trouble, trouble).hidden = !trouble;
  const [tone, link] = lost
    ? ["error", "not live"]
    : state.connected
      ? ["good", where]
      : state.problem
        ? ["error", `no broker at ${where}`]
        : ["dim", "connecting…"];
  parts.link.className = `state clip ${tone}`;
  fill(parts.link, link, state.missed > 0 && ` · ${counted(state.missed, "message")} missed`);

  if (!place.get("board") && state.boards.length) {
    place.note({
      board: (state.boards.find((each) => each.info.online) ?? state.boards[0]).address,
    });
  }
  const board = state.boards.find((each) => each.address === place.get("board"));
  redraw(parts.boards, [state.boards, board?.address, live], () =>
    boardList(state.boards, board, live),
  );
  if (board) return drawBench(board, live);
  bench = null;
  fill(parts.controls);
  redraw(parts.history, null, () => null);
  stage(
    [live, place.get("board")],
    () =>
      live &&
      notice(
        state.boards.length
          ? `There is no board ${place.get("board")} on this broker.`
          : "No bridge has a board yet.",
      ),
  );
}

function drawBench(board, live) {
  const { address, info } = board;
  if (bench?.address !== address) {
    const mine = (bench = { address, jobs: null });
    mine.controls = controls(address, (id) => {
      mine.awaited = id;
      loadHistory(mine);
    });
    fill(parts.controls, mine.controls.node);
  }
  bench.controls.update(board, live);
  const reachable = live && info.error?.code !== "bridge_offline";
  const version = JSON.stringify([reachable, board.outcomes, info.running, info.queue]);
  if (bench.version !== version && reachable) loadHistory(bench);
  bench.version = version;
  if (bench.reachable !== reachable && parts.stage.querySelector(":scope > .notice")) {
    parts.stage.signature = null; // what could not be fetched may be there now
  }
  bench.reachable = reachable;

  const jobs = bench.jobs ?? [];
  const run = place.get("run") ?? jobs.find(hasResult)?.id;
  const following = !place.get("run");
  redraw(
    parts.history,
    [address, bench.jobs, run, following],
    () => bench.jobs && historyList(address, jobs, run, following),
  );
  drawRun(
    address,
    run,
    jobs.find((job) => job.id === run),
  );
}

// One request at a time, and one more if anything changed meanwhile.
async function loadHistory(mine) {
  mine.stale = true;
  if (mine.loading) return;
  mine.loading = true;
  while (mine.stale && mine === bench) {
    mine.stale = false;
    try {
      [mine.jobs, mine.error] = [await call("history", { board: mine.address }), null];
    } catch (error) {
      mine.error = error.message;
    }
    const ended = mine.jobs?.find((job) => job.id === mine.awaited && job.finished);
    if (ended && mine === bench) {
      mine.awaited = null;
      place.go({ run: ended.id, layer: null });
    } else drawAll();
  }
  mine.loading = false;
}

function drawRun(board, run, job) {
  document.title = [board, run, "pmu-bridge"].filter(Boolean).join(" · ");
  if (!bench.jobs) {
    const unreachable = "Its results are on its bridge, which cannot be reached.";
    const text = bench.error ?? (bench.reachable ? "Loading…" : unreachable);
    return stage(text, () => notice(text));
  }
  if (!run) {
    return stage("empty", () =>
      notice("No results yet. Characterize measures every event of every layer."),
    );
  }
  if (job && !hasResult(job)) {
    const cancel = (event) =>
      call("cancel", { board, run }).catch((error) => event.target.replaceWith(error.message));
    return stage([board, job.id, job.status], () =>
      notice(
        { class: job.error && "error" },
        `${jobTitle(job)} ${run}: ${job.evicted ? "its result is no longer stored" : job.status}. `,
        job.error?.message,
        job.status === "queued" && button("Cancel it", cancel),
      ),
    );
  }
  const signature = JSON.stringify([board, run]);
  if (parts.stage.signature === signature) return;
  parts.stage.signature = signature;
  answerIn(parts.stage, "Loading…", call("result", { board, run }), (result) => {
    const addresses = () => state.boards.map((each) => each.address);
    const view = resultView(result, [
      ["compare", "Compare", (subject) => comparePane(subject, board, addresses())],
      ["trend", "Trend", (subject) => trendPane(subject, board)],
    ]);
    view.querySelector(".tabs").append(el("span.grow"), ...saveButtons(board, run));
    return view;
  });
}

function stage(inputs, draw) {
  parts.stage.awaited = null;
  redraw(parts.stage, inputs, draw);
}

function saveButtons(board, run) {
  const save = (name, extension, ask) => async (event) => {
    try {
      const href = URL.createObjectURL(new Blob([await ask(name, { board, run })]));
      el("a", { href, download: `${run}.${extension}` }).click();
      URL.revokeObjectURL(href);
    } catch (error) {
      event.target.replaceWith(el("span.error.clip", error.message));
    }
  };
  return [
    button("↓ Report", save("report", "html", call), "Save it as one HTML file"),
    // As it came: parsing would round a large integer, such as a seed in the metadata.
    button("↓ JSON", save("download", "json", callForText), "Save the result"),
  ];
}

takeToken();
document.body.append(
  topBar(parts.link),
  parts.trouble,
  el(
    "div.dashboard",
    el("aside.rail", parts.boards, parts.history),
    el("main.stack", parts.controls, parts.stage, parts.log.node),
  ),
);
addEventListener("hashchange", () => {
  takeToken();
  parts.stage.signature = null;
  drawAll();
});
follow({
  onOpen: parts.log.clear,
  onFrame(frame) {
    ({ state, where } = frame);
    lost = null;
    parts.log.add(frame.log, frame.skipped);
    drawAll();
  },
  onLost(reason) {
    lost = reason;
    drawAll();
  },
});
drawAll();
