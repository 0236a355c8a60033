// The message boxes. Sending a request also opens the thread that it starts.

import { byId, el } from "./dom.js";
import { awaitAnswer } from "./answers.js";
import { channelScroller, threadScroller } from "./panes.js";
import { ask } from "./server.js";
import { state } from "./state.js";

const TYPING_STEPS = 14;
const TYPING_STEP_MS = 25;

class Composer {
  #lastSent = "";

  constructor(id, scroller, currentThread) {
    const form = byId(id);
    Object.assign(this, { scroller, currentThread });
    this.box = form.querySelector("textarea");
    this.receipt = form.querySelector("output");
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#send();
    };
    this.box.onkeydown = (event) => {
      if (event.key === "Enter" && !event.shiftKey && !event.isComposing) form.onsubmit(event);
      if (event.key === "ArrowUp" && !this.box.value) this.box.value = this.#lastSent;
    };
  }

  /** Types the text visibly, sends it, and restores the visitor's draft. */
  async typeAndSend(text) {
    const draft = this.box.value;
    const steps = matchMedia("(prefers-reduced-motion)").matches ? 1 : TYPING_STEPS;
    for (let step = 1; step <= steps; step++) {
      this.box.value = text.slice(0, Math.ceil((text.length * step) / steps));
      await new Promise((resolve) => setTimeout(resolve, TYPING_STEP_MS));
    }
    await this.#send();
    this.box.value ||= draft;
  }

  async #send() {
    const [text, thread] = [this.box.value.trim(), this.currentThread()];
    if (!text) return;
    const isCommand = text.startsWith("/");
    const isForBot = /@jobbot\b/i.test(text) || state.place === state.person.dm;
    if (!thread && (isCommand || isForBot)) awaitAnswer({ cardIsReply: !isCommand });
    this.#lastSent = text;
    this.box.value = "";
    this.scroller.toEnd();
    const sent = await ask("send", { channel: state.place, thread, text });
    if (!sent) this.box.value ||= text;
    this.receipt.replaceChildren(...(sent && isCommand ? ["Sent ", el("code", {}, text)] : []));
  }
}

export const channelComposer = new Composer("channel-composer", channelScroller, () => null);
new Composer("thread-composer", threadScroller, () => state.thread);
