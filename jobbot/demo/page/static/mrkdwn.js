// Slack's mrkdwn, as DOM nodes.

import { formatDate } from "./dates.js";
import { el } from "./dom.js";
import { channelMention, emoji, link, mention } from "./inline.js";

const STYLES = { "*": "b", _: "i", "~": "s" };
const CONTROL = /<(?<target>[^<>|]+)(?:\|(?<label>[^<>]*))?>/gu;
const INLINE = new RegExp(
  [
    CONTROL,
    /`(?<code>[^`\n]+)`/u,
    /(?<![\p{L}\p{N}])(?<mark>[*_~])(?<styled>(?:<[^<>]*>|[^<\n])+?)\k<mark>(?![\p{L}\p{N}])/u,
    /(?<url>https?:\/\/[^\s<>`]*[^\s<>`.,;:!?)*_~])/u,
    /:(?<emojiName>[a-z+][a-z0-9_+-]*):/u,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "gu",
);
const QUOTE_MARK = /^(?:>|&gt;) ?/gm;
const QUOTED_LINES = /((?:^(?:>|&gt;).*\n?)+)/m;

export const decode = (text) =>
  text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

// Splitting on a pattern with one group leaves what it matched at the odd indexes.
export const mrkdwn = (text, verbatim) =>
  text
    .split(/\n?```\n?([^]+?)\n?```\n?/)
    .map((part, index) => (index % 2 ? el("pre", {}, literal(part)) : prose(part, verbatim)));

const prose = (text, verbatim) =>
  text.split(QUOTED_LINES).map((part, index) => {
    if (index % 2 === 0) return inline(part, verbatim);
    return el("blockquote", {}, inline(part.replace(QUOTE_MARK, "").trimEnd(), verbatim));
  });

// Slack reads links and mentions even inside code.
const literal = (text) => scan(text, CONTROL, control);

const inline = (text, verbatim) =>
  scan(text, INLINE, (found) => {
    if (found.target) return control(found);
    if (found.code) return el("code", {}, literal(found.code));
    if (found.mark) return el(STYLES[found.mark], {}, inline(found.styled, verbatim));
    if (found.url) return verbatim ? decode(found.url) : link(decode(found.url));
    return emoji(found.emojiName);
  });

function control({ target, label = "" }) {
  const [text, name] = [decode(label), target.slice(1)];
  if (target.startsWith("@")) return mention(name);
  if (target.startsWith("#")) return channelMention(name);
  if (!target.startsWith("!")) return link(decode(target), text);
  const [kind, value, template = "", url = ""] = decode(name).split("^");
  if (kind !== "date") return mention(value ?? kind, text);
  return link(url, formatDate(Number(value), template) || text);
}

function scan(text, pattern, render) {
  const nodes = [];
  let done = 0;
  for (const found of text.matchAll(pattern)) {
    nodes.push(decode(text.slice(done, found.index)), render(found.groups));
    done = found.index + found[0].length;
  }
  return [...nodes, decode(text.slice(done))];
}
