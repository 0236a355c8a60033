// Block Kit, as DOM nodes. The Slack stand-in has already checked each block's shape.

import { confirmed, enlarge } from "./dialogs.js";
import { el } from "./dom.js";
import { follow, isWebUrl, servedAt } from "./inline.js";
import { decode, mrkdwn } from "./mrkdwn.js";
import { richText } from "./rich_text.js";
import { ask } from "./server.js";

const BLOCKS = {
  header: (block) => el("h3", {}, decode(block.text.text)),
  divider: () => el("hr"),
  context: (block, render) => el("div.context", {}, block.elements.map(render)),
  actions: (block, render) => el("div.actions", {}, block.elements.map(render)),
  rich_text: richText,
  image: (block) => picture(sourceOf(block), block.alt_text, block.title?.text),
  section: ({ text, fields, accessory }, render) =>
    el(
      "div.section",
      {},
      el("div", {}, text && render(text), fields && el("div.fields", {}, fields.map(render))),
      accessory && render(accessory),
    ),
};

export function blocksOf(message) {
  const labels = []; // the server finds a button by its label, and its index among equal labels
  function render(element) {
    if (element.type === "image") return thumbnail(element);
    if (element.type !== "button") return text(element);
    const label = element.text.text;
    const nth = labels.filter((earlier) => earlier === label).length;
    labels.push(label);
    return button(element, { message: message.id, label, nth });
  }
  return message.blocks.map((block) => BLOCKS[block.type](block, render));
}

export function picture(src, alt, title) {
  const zoom = el("button.picture", { onclick: () => enlarge(src, alt) }, el("img", { src, alt }));
  return el("figure", {}, title && el("figcaption", {}, title), zoom);
}

const thumbnail = (image) => el("img", { src: sourceOf(image), alt: image.alt_text });

const text = ({ type, text, verbatim }) =>
  el("div.text", {}, type === "mrkdwn" ? mrkdwn(text, verbatim) : decode(text));

function sourceOf({ slack_file, image_url }) {
  if (slack_file?.id) return `/files/${slack_file.id}`;
  const url = slack_file?.url ?? image_url;
  return isWebUrl(url) ? servedAt(url) : "";
}

function button({ style = "plain", url, confirm }, press) {
  async function onclick() {
    if (confirm && !(await agreedTo(confirm))) return;
    ask("press", press);
    if (url) follow(url);
  }
  const name = `${press.label} ${press.nth}`;
  return el(`button.button.${style}`, { name, onclick }, decode(press.label));
}

const agreedTo = (dialog) =>
  confirmed({
    title: decode(dialog.title.text),
    text: text(dialog.text),
    confirm: decode(dialog.confirm.text),
    deny: decode(dialog.deny.text),
    style: dialog.style ?? "primary",
  });
