// Choosing events, starting jobs and following the running one, for one board.

const STAGES = { warm_up: "warming up", collection: "measuring", post_processing: "finishing" };

// Gives a `node`, and `update(board, live)`. `onAccepted` gets the id of each job started here.
function controls(address, onAccepted) {
  const number = (name, min) =>
    el("input", { type: "number", min, placeholder: DATA.defaults[name] });
  const [iterations, warmup] = [number("iterations", 1), number("warmup", 0)];
  const repeats = [el("label", "Iterations", iterations), el("label", "Warm-up", warmup)];
  const picker = eventPicker();
  const running = el("div.running.label");
  const trouble = el("p.banner.error", { role: "alert", hidden: true });
  const offline = el("p.banner.warning", { hidden: true });
  const starters = new Map([
    ["profile", button("Profile", () => submit("profile"), "Measure the chosen events")],
    ["characterize", button("Characterize", () => submit("characterize"), "Measure every event")],
    ["start", button("Record", () => submit("start"), "Record the application's own inferences")],
  ]);
  let can = () => false;

  async function act(name, question) {
    trouble.hidden = true;
    try {
      return await call(name, { board: address, ...question });
    } catch (error) {
      fill(trouble, error.message).hidden = false;
      return null;
    }
  }

  async function submit(command) {
    const fields = {};
    if (command !== "start" && can("iterations")) {
      if (!iterations.reportValidity() || !warmup.reportValidity()) return;
      // An empty box is sent as null, which takes the default.
      Object.assign(fields, { iterations: iterations.valueAsNumber, warmup: warmup.valueAsNumber });
    }
    if (command !== "characterize" && can("events")) fields.events = picker.chosen();
    const reply = await act("submit", { command, fields });
    if (reply) onAccepted(reply.id);
  }

  const progressText = el("span.dim.clip");
  const progress = el("span");

  function update({ info, job }, live) {
    can = (what) => info.identity?.capabilities.includes(what) ?? false;
    const usable = live && (info.online || info.error?.code === "detached");
    for (const [command, starter] of starters) starter.disabled = !usable || !can(command);
    for (const label of repeats) label.hidden = !can("iterations");
    const kind = can("events") ? info.identity.counter_kind : "timer";
    picker.update(kind, info.selection, info.identity?.events);
    const held =
      info.holder && `${info.holder.owner} holds this board. Jobs from here wait for it.`;
    const reason = live && (info.error?.message ?? held);
    fill(offline, reason).hidden = !reason;

    const run = live && info.running;
    const { done, total, dropped } = job?.progress ?? {};
    fill(progress, progressBar(job));
    fill(
      progressText,
      [
        job ? STAGES[job.stage] : "running",
        done != null && (total ? `${asCount(done)} of ${asCount(total)}` : asCount(done)),
        dropped > 0 && `(${asCount(dropped)} dropped)`,
      ]
        .filter(Boolean)
        .join(" "),
    );
    const isRecording = job?.command === "start";
    redraw(
      running,
      [run, isRecording],
      () =>
        run && [
          progress,
          progressText,
          isRecording && button("Stop", () => act("stop", { run }), "End it, and keep its result"),
          button("Cancel", () => act("cancel", { run }), "End it with no result"),
        ],
    );
  }

  const bar = el("div.tools.controls", picker.node, repeats, [...starters.values()], running);
  return { node: el("div", bar, offline, trouble), update };
}

// Until it is touched, it shows the board's own selection, and `chosen()` gives null.
function eventPicker() {
  const filter = filterBox("Filter events", draw);
  const list = el("div.events");
  const sets = el("div.tools");
  const opener = withKey("e", el("button", { type: "button", popovertarget: "events" }));
  const popover = el("div.popover", { id: "events", popover: true }, sets, list);
  let offered = [];
  let selection = [];
  let picked = null;
  const current = () => picked ?? new Set(selection);

  function label() {
    fill(opener, `${counted(current().size, "event")} ▾`);
  }

  function choose(events) {
    picked = events && new Set(events);
    draw();
  }

  function draw() {
    label();
    const shown = offered.filter((name) => filter.matches(`${name} ${DATA.events[name]}`));
    fill(
      list,
      shown.map((name) => {
        const onchange = (event) => {
          picked = current();
          picked[event.target.checked ? "add" : "delete"](name);
          label();
        };
        return el(
          "label",
          { title: DATA.events[name] },
          el("input", { type: "checkbox", checked: current().has(name), onchange, value: name }),
          el("span", shortName(name)),
          el("span.dim.clip", DATA.events[name]),
        );
      }),
    );
  }

  // `countable` is null where the board counts every event of its kind.
  function update(kind, configured, countable) {
    opener.hidden = kind === "timer";
    redraw(sets, [kind, configured, countable], () => {
      const counts = (event) => countable?.includes(event) ?? true;
      const members = (name) => DATA.sets[name]?.filter(counts) ?? [];
      const names = Object.keys(DATA.sets).filter(
        (name) => (name === "cache") === (kind === "cache") && members(name).length > 0,
      );
      const cache = DATA.sets.cache;
      offered =
        kind === "cache"
          ? cache
          : Object.keys(DATA.events).filter(
              (name) => !cache.includes(name) && name !== "ARM_PMU_CHAIN" && counts(name),
            );
      selection = configured.length ? configured : members(names[0]);
      draw();
      return [
        filter.box,
        names.map((name) => button(name, () => choose(members(name)))),
        button("none", () => choose([])),
        button("board's", () => choose(null), "What the board is configured to count"),
      ];
    });
  }

  popover.addEventListener("toggle", (event) => event.newState === "open" && filter.box.focus());
  return { node: el("span", opener, popover), update, chosen: () => picked && [...picked] };
}
