// The updates that come from the demo's server, and the requests that go to it.

import { toast } from "./dialogs.js";
import { byId } from "./dom.js";
import { HOME, change, restoreView, state } from "./state.js";

const RECONNECT_MS = 1500;

export function listen(onNewMessage) {
  const socket = new WebSocket(`ws://${location.host}/api/updates`);
  socket.onmessage = ({ data }) => {
    const { workspace, messages } = JSON.parse(data);
    if (workspace) begin(workspace);
    for (const message of messages) {
      const isNew = !workspace && !state.messages.has(message.id);
      if (message.deleted) state.messages.delete(message.id);
      else state.messages.set(message.id, message);
      if (isNew) onNewMessage(message);
    }
    if (workspace) restoreView();
    if (workspace && state.place === HOME) ask("home");
    change();
  };
  socket.onclose = () => {
    byId("offline").hidden = false;
    setTimeout(listen, RECONNECT_MS, onNewMessage);
  };
}

function begin(workspace) {
  byId("offline").hidden = true;
  state.messages.clear();
  state.workspace = workspace;
}

/** Acts as the current person. Resolves to the answer, or to null once the failure is shown. */
export async function ask(path, fields = {}) {
  try {
    const response = await fetch(`/api/${path}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ user: state.person.id, ...fields }),
    });
    if (response.ok) return await response.json();
    toast(await response.text());
  } catch {
    toast("The demo is not answering.");
  }
  return null;
}
