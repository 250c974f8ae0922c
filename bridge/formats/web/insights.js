// The column beside a chart: findings and diagnoses, or all about the selected layer.

const LAYERS_NAMED = 8;

function insights(subject) {
  if (subject.selected) return layerDetail(subject, subject.selected);
  const sections = [diagnosesSection(subject), findingsSection(subject)];
  return subject.result.valid ? sections : sections.reverse();
}

const layerLink = (subject, layer, text) =>
  el("button.link", { type: "button", onclick: () => subject.select(layer) }, text);

function findingsSection(subject) {
  const { findings, log } = subject.result;
  const logged = log.filter((line) => !findings.some((each) => line.message.includes(each.message)));
  const items = [
    ...findings.filter((each) => each.level === "error"),
    ...findings.filter((each) => each.level !== "error"),
    ...logged.map(({ level, message }) => ({ code: "log", level, message, layers: [] })),
  ];
  return el("section.findings", el("h2", "Findings"),
    items.length ? items.map((each) => findingItem(subject, each)) : el("p.dim", "None."));
}

function findingItem(subject, { code, level, message, layers: indexes }) {
  const { layers } = subject.result;
  const named = indexes.slice(0, LAYERS_NAMED).map((index) => layers[index]).filter(Boolean);
  const links = named.map((layer) => [" ", layerLink(subject, layer, layer.path)]);
  const more = indexes.length > named.length && ` and ${asCount(indexes.length - named.length)} more`;
  const where = indexes.length === layers.length && layers.length > 1
    ? "Every layer"
    : [indexes.length > 1 ? "Layers" : "Layer", links, more];
  return el("p.finding",
    badge(level === "error" ? "error" : "warning", code), " ", message, " ",
    indexes.length > 0 && el("span.dim", where));
}

function diagnosesSection(subject) {
  const { diagnoses, layers } = subject.result;
  const items = diagnoses.filter((each) => layers[each.layer]).map((diagnosis) => {
    const layer = layers[diagnosis.layer];
    return el("div.diagnosis",
      el("div.label",
        layerLink(subject, layer, layerName(layer)),
        el("span.dim", asPercent(layer.metrics.share)),
        el("span.grow"),
        limitBadge(diagnosis)),
      explanation(diagnosis));
  });
  return el("section.diagnoses", el("h2", "What limits the costliest layers"),
    items.length ? items : el("p.dim",
      "Nothing can be said from these counts. A diagnosis needs a valid result with the " +
      "events that characterize counts."));
}

function explanation({ message, evidence }) {
  const counts = Object.entries(evidence).map(([name, value]) =>
    [el("span", `${shortName(name)} `, el("b", asFigure(value))), " "]);
  return [el("p", message), el("p.evidence", counts)];
}

function layerDetail(subject, layer) {
  const pair = (a, b) => a != null && b != null && `${a} × ${b}`;
  const values = (quantities) => facts(quantities.map((quantity) => {
    const spread = own(layer.spread, quantity.key);
    return [
      el("span", { title: quantity.help }, quantity.title),
      [quantity.format(quantity.of(layer)), spread && el("div.dim", spreadText(quantity, spread))],
    ];
  }));
  const counters = subject.quantities.filter((each) => each.isCounter);
  return el("div.detail",
    el("div.label",
      el("h3.clip", layerName(layer)),
      el("span.grow"),
      withKey("Escape", button("Close", () => subject.select(undefined)))),
    subject.diagnosesOf(layer).map((each) => el("div.diagnosis", limitBadge(each), explanation(each))),
    facts([
      ["Symbol", layer.symbol],
      ["Kind", layer.kind],
      ["Subgraph:operator", layer.operation],
      ["Ran in", layer.inferences != null && `only ${counted(layer.inferences, "inference")}`],
      ["Output", layer.output_shape],
      ["Filter", layer.filter_shape],
      ["Stride", pair(layer.stride_h, layer.stride_w)],
      ["Dilation", pair(layer.dilation_h, layer.dilation_w)],
      ["MAC equation", layer.mac_equation],
      [`Share of ${subject.shareOf}`, layer.metrics.share != null && asPercent(layer.metrics.share)],
    ]),
    values(subject.quantities.filter((each) => !each.isCounter)),
    subject.findingsOf(layer).map((each) => findingItem(subject, { ...each, layers: [] })),
    counters.length > 0 && section("Counters", values(counters)));
}
