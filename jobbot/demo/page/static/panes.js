// The channel (or App Home) in the middle, and the thread beside it.

import { blocksOf } from "./blocks.js";
import { byId, count, refill } from "./dom.js";
import { MessageView } from "./message.js";
import { HOME, markSeen, nameOf, repliesTo, state, visibleIn } from "./state.js";

const NEAR_END_PX = 60;

class MessageList {
  #views = new Map();

  constructor(id, options) {
    this.node = byId(id);
    this.options = options;
  }

  show(messages) {
    const views = new Map(messages.map(({ id }) => [id, this.#views.get(id) ?? new MessageView()]));
    for (const [id, view] of this.#views) if (!views.has(id)) view.node.remove();
    messages.forEach((message, index) => {
      const view = views.get(message.id);
      view.show(message, this.options);
      const present = this.node.children[index] ?? null;
      if (present !== view.node) this.node.insertBefore(view.node, present);
      markSeen(message);
    });
    this.#views = views;
  }
}

/** Keeps the newest message in view as contents grow, unless the reader has scrolled away. */
class Scroller {
  #following = true;
  #lastTop = 0;
  #lastReach = 0;
  #subject;

  constructor(id) {
    const node = (this.node = byId(id));
    node.onscroll = () => {
      // Ignore our own scrolling, and the browser's when a card changes size.
      if (node.scrollTop === this.#lastTop || this.#reach() !== this.#lastReach) return;
      const nearEnd = this.#reach() - node.scrollTop < NEAR_END_PX;
      this.#following = nearEnd && this.#subject !== HOME;
      this.#lastTop = node.scrollTop;
    };
    const observer = new ResizeObserver(() => {
      this.#lastReach = this.#reach();
      if (this.#following) this.toEnd();
    });
    observer.observe(node);
    observer.observe(node.firstElementChild);
  }

  #reach() {
    return this.node.scrollHeight - this.node.clientHeight;
  }

  toEnd() {
    this.#following = true;
    // A tall ending is read from its first line, even when its files have followed it.
    const newest = [...this.node.querySelectorAll(".message:not(:has(.file))")].at(-1);
    this.node.scrollTop = newest?.offsetTop ?? 0;
    this.#lastTop = this.node.scrollTop;
  }

  turnTo(subject) {
    if (subject === this.#subject) return;
    this.#subject = subject;
    if (subject !== HOME) return this.toEnd();
    this.#following = false;
    this.node.scrollTop = 0;
  }
}

export const channelScroller = new Scroller("channel");
export const threadScroller = new Scroller("thread-scroller");
const channelList = new MessageList("channel-messages", { inChannel: true });
const rootList = new MessageList("thread-root", { inChannel: false });
const replyList = new MessageList("thread-replies", { inChannel: false });
let drawnHome;

export function drawPanes() {
  const { name, topic } = describePlace();
  byId("place-name").textContent = byId("thread-place").textContent = name;
  byId("place-topic").textContent = topic;
  byId("channel-composer").elements[0].placeholder = `Message ${name}, or try /jobstatus help`;
  drawThread(); // first, since the channel flags replies that are still unseen
  drawChannel();
  drawHome();
  channelScroller.turnTo(state.place);
  threadScroller.turnTo(state.thread);
}

function describePlace() {
  if (state.place === HOME) return { name: "jobbot", topic: "Home" };
  const channel = state.workspace.channels.find(({ id }) => id === state.place);
  if (channel) return { name: `#${nameOf(channel.id)}`, topic: channel.topic };
  return { name: "jobbot", topic: "Jobs watched here are seen by you alone" };
}

function drawChannel() {
  const messages = visibleIn(state.place).filter((message) => !message.threadTs);
  channelList.show(messages);
  const isFirst = state.place === state.workspace.channels[0].id;
  byId("welcome").hidden = messages.length > 0 || !isFirst;
  byId("empty").hidden = messages.length > 0 || isFirst || state.place === HOME;
}

function drawHome() {
  const atHome = state.place === HOME;
  byId("home").hidden = !atHome;
  byId("channel-composer").hidden = atHome;
  const home = atHome && state.messages.get(`home-${state.person.id}`);
  if (home !== drawnHome) refill(byId("home"), home && blocksOf(home));
  drawnHome = home;
}

function drawThread() {
  const root = state.messages.get(state.thread);
  const replies = root ? repliesTo(root) : [];
  const shared = replies.filter((reply) => !reply.onlyFor).length;
  byId("thread").hidden = !root;
  byId("reply-count").textContent = shared ? count(shared, "reply", "replies") : "";
  rootList.show(root ? [root] : []);
  replyList.show(replies);
}
