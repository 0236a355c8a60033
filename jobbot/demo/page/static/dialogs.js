// Things that appear on top of the workspace.

import { byId, el } from "./dom.js";

const TOAST_MS = 6000;
let toastTimer;

export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}

/** Resolves to the value of the button that closed the dialog, or "" for Escape. */
function show(dialog) {
  dialog.onclick = ({ target }) => {
    if (target === dialog) dialog.close(); // the backdrop
    else if (target.closest("button")) dialog.close(target.closest("button").value);
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}

export async function confirmed({ title, text, confirm, deny, style }) {
  const buttons = [
    el("button.button", {}, deny),
    el(`button.button.${style}`, { value: "yes" }, confirm),
  ];
  const body = el("div", {}, el("h2", {}, title), text, el("footer", {}, buttons));
  return (await show(el("dialog.confirm", { ariaLabel: title }, body))) === "yes";
}

/** Resolves to whether the menu's one item was chosen. */
export async function chosenFromMenu(anchor, ...item) {
  const choice = el("button", { value: "yes" }, item);
  const menu = el("dialog.menu", { ariaLabel: "Message shortcuts" }, choice);
  const { bottom, right } = anchor.getBoundingClientRect();
  menu.style.top = `${Math.min(bottom + 4, innerHeight - 60)}px`;
  menu.style.right = `${innerWidth - right}px`;
  return (await show(menu)) === "yes";
}

export function enlarge(src, alt) {
  const close = el("button.icon-button", { ariaLabel: "Close" }, "✕");
  show(el("dialog.lightbox", { ariaLabel: alt }, el("img", { src, alt }), close));
}
