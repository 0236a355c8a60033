// The rich_text block, as DOM nodes. Its text is literal: there is nothing to parse or decode.

import { formatDate } from "./dates.js";
import { el } from "./dom.js";
import { channelMention, emoji, link, mention } from "./inline.js";

const STYLES = { code: "code", bold: "b", italic: "i", strike: "s" };

const INLINE = {
  text: ({ text }) => text,
  link: ({ url, text }) => link(url, text),
  user: ({ user_id }) => mention(user_id),
  usergroup: ({ usergroup_id }) => mention(usergroup_id),
  broadcast: ({ range }) => mention(range),
  channel: ({ channel_id }) => channelMention(channel_id),
  date: ({ timestamp, format, url = "" }) => link(url, formatDate(timestamp, format)),
  emoji: ({ name, unicode = "" }) => fromCodePoints(unicode) || emoji(name),
};

const PARTS = {
  rich_text_section: ({ elements }) => el("div", {}, elements.map(styled)),
  rich_text_quote: ({ elements }) => el("blockquote", {}, elements.map(styled)),
  rich_text_preformatted: ({ elements }) => el("pre", {}, elements.map(styled)),
  rich_text_list: list,
};

export const richText = ({ elements }) =>
  el("div.text", {}, elements.map((part) => PARTS[part.type](part)));

function list({ style, elements, indent = 0, offset = 0 }) {
  const items = elements.map((item) => el("li", {}, item.elements.map(styled)));
  const node = style === "ordered" ? el("ol", { start: offset + 1 }, items) : el("ul", {}, items);
  node.style.marginLeft = `${indent * 1.5}em`;
  return node;
}

const styled = (element) =>
  Object.keys(STYLES)
    .filter((style) => element.style?.[style])
    .reduce((inner, style) => el(STYLES[style], {}, inner), INLINE[element.type](element));

function fromCodePoints(hex) {
  const points = hex.split("-").map((point) => parseInt(point, 16));
  return points.every((point) => point <= 0x10ffff) && String.fromCodePoint(...points);
}
