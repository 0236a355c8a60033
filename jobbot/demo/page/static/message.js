// One message: its author, blocks and files, and the link to its thread.

import { awaitAnswer } from "./answers.js";
import { blocksOf, picture } from "./blocks.js";
import { formatDate } from "./dates.js";
import { chosenFromMenu } from "./dialogs.js";
import { byId, count, el, refill } from "./dom.js";
import { ask } from "./server.js";
import { change, isUnread, mentionsMe, nameOf, repliesTo, state } from "./state.js";

export function avatar(user) {
  if (user === state.workspace.bot) return el("img.avatar", { src: "jobbot.svg", alt: "" });
  const index = state.workspace.people.findIndex(({ id }) => id === user);
  return el(`span.avatar.person-${index}`, { ariaHidden: "true" }, nameOf(user)[0].toUpperCase());
}

/** Redraws only the parts that changed, so that pictures, selections and focus stay put. */
export class MessageView {
  #body = el("div.body");
  #footer = el("div.footer");
  #drawn = {};
  node = el("article.message", {}, this.#body, this.#footer);

  show(message, { inChannel }) {
    if (this.#drawn.message !== message || this.#drawn.person !== state.person) {
      refill(this.#body, body(message, inChannel));
    }
    const replies = inChannel ? repliesTo(message).filter((reply) => !reply.onlyFor) : [];
    const calling = replies.some((reply) => mentionsMe(reply) && isUnread(reply));
    if (this.#drawn.replies !== replies.length || this.#drawn.calling !== calling) {
      refill(this.#footer, replies.length > 0 && threadSummary(message, replies, calling));
    }
    this.#drawn = { message, person: state.person, replies: replies.length, calling };
    this.node.classList.toggle("private", Boolean(message.onlyFor));
    this.node.classList.toggle("open", inChannel && message.ts === state.thread);
  }
}

const body = (message, inChannel) => [
  message.onlyFor && el("p.only-you", {}, "Only visible to you"),
  avatar(message.user),
  el(
    "header",
    {},
    el("b", {}, nameOf(message.user)),
    message.user === state.workspace.bot && el("span.app-tag", {}, "APP"),
    el("time", {}, formatDate(Number(message.ts), "{time}")),
    message.edited && el("span.edited", {}, "(edited)"),
  ),
  el("div.blocks", {}, blocksOf(message), message.files.map(sharedFile)),
  !message.onlyFor && toolbar(message, inChannel),
];

function sharedFile({ id, title, mimetype, size }) {
  const src = `/files/${id}`;
  if (/^image\/(png|jpeg|gif)$/.test(mimetype)) return picture(src, title, title);
  const player = mimetype.match(/^(video|audio)\//)?.[1];
  if (player) return el(player, { src, controls: true, ariaLabel: title });
  const kind = title.match(/\.(\w{1,4})$/)?.[1].toUpperCase() ?? "FILE";
  const details = el("span", {}, el("b", {}, title), el("small", {}, fileSize(size)));
  return el("a.file", { href: src, target: "_blank" }, el("span.file-kind", {}, kind), details);
}

const fileSize = (bytes) =>
  bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;

function toolbar(message, inChannel) {
  const reply = el("button", { name: "reply", onclick: () => openThread(message) }, "Reply");
  const more = el("button", { name: "more", ariaLabel: "More actions" }, "⋮");
  more.onclick = async () => {
    const item = [avatar(state.workspace.bot), el("b", {}, "Watch this job"), "jobbot"];
    if (!(await chosenFromMenu(more, item))) return;
    awaitAnswer({ cardIsReply: true });
    ask("shortcut", { message: message.id });
  };
  return el("div.toolbar", {}, inChannel && reply, more);
}

const threadSummary = (root, replies, calling) =>
  el(
    "button.thread-summary",
    { name: "thread", onclick: () => openThread(root) },
    [...new Set(replies.map(({ user }) => user))].map(avatar),
    el("b", {}, count(replies.length, "reply", "replies")),
    calling && el("span.badge", {}, "mentions you"),
  );

function openThread(root) {
  change({ thread: root.ts });
  byId("thread-scroller").focus();
}
