// Talking to the dashboard's server.

const RECONNECT_MS = 1000;

// The token leaves the address at once, so that a copied link does not carry it. Storage belongs
// to one origin, port included, where a cookie would go to every port of this machine.
function takeToken() {
  if (!place.get("token")) return;
  localStorage.setItem("token", place.get("token"));
  place.note({ token: null });
}

const token = () => localStorage.getItem("token") ?? "";

const call = async (name, question) => JSON.parse(await callForText(name, question));

// Rejects with an Error that has the server's `code` and `message`.
async function callForText(name, question) {
  const request = {
    method: "POST",
    headers: { "X-Token": token() },
    body: JSON.stringify(question),
  };
  const response = await fetch(`/call/${name}`, request).catch(() => {
    throw new Error("The dashboard does not answer. Is it still running?");
  });
  if (response.ok) return response.text();
  const answer = await response.json().catch(() => ({}));
  throw Object.assign(new Error(response.statusText), answer.error);
}

// The server sends a frame only when asked, so none pile up while this tab sleeps. `onLost` gets a sentence.
function follow({ onOpen, onFrame, onLost }) {
  const socket = new WebSocket(`ws://${location.host}/live?token=${encodeURIComponent(token())}`);
  socket.onopen = () => {
    onOpen();
    socket.send("next");
  };
  socket.onmessage = (event) => {
    socket.send("next");
    onFrame(JSON.parse(event.data));
  };
  socket.onclose = async () => {
    // A socket does not say why it was refused, and a call does.
    const code = await call("history", {}).catch((error) => error.code);
    onLost(
      code === "bad_token"
        ? "This page has no key to the running dashboard. Open the address that pmu-bridge printed."
        : "The dashboard has stopped, so nothing here is live. Start pmu-bridge dashboard again.",
    );
    setTimeout(() => follow({ onOpen, onFrame, onLost }), RECONNECT_MS);
  };
}

// Fills `node` with the answer to its latest question, whatever the order in which they come.
async function answerIn(node, waiting, promise, draw) {
  node.awaited = promise;
  fill(node, notice(waiting));
  try {
    const answer = await promise;
    if (node.awaited === promise) fill(node, draw(answer));
  } catch (error) {
    if (node.awaited === promise) fill(node, notice({ class: "error" }, error.message));
  }
}

// Redraws only when `inputs` change, and keeps the keyboard's place in it.
function redraw(node, inputs, draw) {
  const signature = JSON.stringify(inputs);
  if (node.signature === signature) return;
  node.signature = signature;
  const controls = () => [...node.querySelectorAll("a, button")];
  const focused = controls().indexOf(document.activeElement);
  fill(node, draw());
  controls()[focused]?.focus({ preventScroll: true });
}
