// The pieces that mrkdwn and rich text share: links, mentions and emoji.

import { toast } from "./dialogs.js";
import { el } from "./dom.js";
import { goTo, nameOf, state } from "./state.js";

const BROADCASTS = ["here", "channel", "everyone"];
const EMOJI = new Map([
  ["white_check_mark", "✅"],
  ["x", "❌"],
  ["warning", "⚠️"],
  ["hourglass_flowing_sand", "⏳"],
  ["tada", "🎉"],
  ["eyes", "👀"],
  ["+1", "👍"],
]);

export const isWebUrl = (url) => /^https?:\/\//i.test(url);

const pathInWorkspace = (url) =>
  url.startsWith(state.workspace.url) ? url.slice(state.workspace.url.length) : "";

/** Where the demo serves the file that a permalink names; any other URL as it is. */
export function servedAt(url) {
  const file = pathInWorkspace(url).match(/^files\/\w+\/(\w+)/);
  return file ? `/files/${file[1]}` : url;
}

/** Opens a link to a message or a person in this page. Returns false for any other link. */
function openedHere(url) {
  const profile = pathInWorkspace(url).match(/^team\/(\w+)/);
  if (profile) toast(`In Slack, this opens ${nameOf(profile[1])}'s profile.`);
  const found = pathInWorkspace(url).match(/^archives\/(\w+)(?:\/p(\d+)(\d{6}))?/);
  if (!found) return Boolean(profile);
  const [, channel, seconds, micros] = found;
  const message = state.messages.get(`${seconds}.${micros}`);
  const mine = [state.person.dm, ...state.workspace.channels.map(({ id }) => id)];
  if (mine.includes(channel)) goTo(channel, message?.threadTs ?? message?.ts);
  else toast("That message is in someone else's conversation.");
  return true;
}

export function follow(url) {
  if (isWebUrl(url) && !openedHere(url)) window.open(servedAt(url), "_blank", "noreferrer");
}

export function link(url, label) {
  if (!isWebUrl(url)) return label || url;
  const onclick = (event) => {
    if (openedHere(url)) event.preventDefault();
  };
  const properties = { href: servedAt(url), target: "_blank", rel: "noreferrer", onclick };
  return el("a", properties, label || url);
}

export function mention(id, label) {
  const forMe = id === state.person.id || BROADCASTS.includes(id);
  return el(forMe ? "span.mention.me" : "span.mention", {}, label || `@${nameOf(id)}`);
}

export const channelMention = (id) =>
  link(`${state.workspace.url}archives/${id}`, `#${nameOf(id)}`);

export const emoji = (name) => EMOJI.get(name) ?? `:${name}:`;
