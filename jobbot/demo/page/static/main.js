import { showAnswer } from "./answers.js";
import { byId } from "./dom.js";
import { drawPanes } from "./panes.js";
import { drawSamples } from "./samples.js";
import { listen } from "./server.js";
import { drawPeople, drawPlaces } from "./sidebar.js";
import { change, onChange, state } from "./state.js";

let drawnWorkspace;

onChange(() => {
  if (!state.workspace) return;
  if (state.workspace !== drawnWorkspace) {
    drawPeople();
    drawSamples();
    drawnWorkspace = state.workspace;
  }
  drawPanes(); // first, since what it shows is no longer unread
  drawPlaces();
});

function closeThread() {
  const wayBack = document.querySelector(".message.open .thread-summary") ?? byId("channel");
  change({ thread: null });
  wayBack.focus({ preventScroll: true });
}

byId("close-thread").onclick = closeThread;
byId("sidebar-toggle").onclick = () => change({ sidebarOpen: !state.sidebarOpen });
document.onkeydown = ({ key }) => {
  if (key !== "Escape" || document.querySelector("dialog")) return;
  if (state.sidebarOpen) change({ sidebarOpen: false });
  else if (state.thread) closeThread();
};

listen(showAnswer);
