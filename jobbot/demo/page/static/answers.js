// Brings the bot's answer into view: a new card's thread, or a private answer in the channel.

import { state } from "./state.js";

const PATIENCE_MS = 15_000;
const threadCoversChannel = matchMedia("(max-width: 1040px)"); // as in workspace.css

let awaited = null;

/** The card is a reply when the request was a message, or was about one. */
export function awaitAnswer({ cardIsReply }) {
  awaited = { cardIsReply, until: Date.now() + PATIENCE_MS };
}

/** Called for each new message. The bot's next post is taken for the answer. */
export function showAnswer({ channel, user, threadTs, onlyFor, ts, isCard }) {
  if (channel !== state.place || user !== state.workspace.bot) return;
  if (onlyFor === state.person.id) {
    if (threadTs || threadCoversChannel.matches) state.thread = threadTs;
    awaited = null;
  } else if (!onlyFor && Date.now() < awaited?.until && Boolean(threadTs) === awaited.cardIsReply) {
    if (isCard) state.thread = threadTs || ts; // other posts, such as `stats`, start no thread
    awaited = null;
  }
}
