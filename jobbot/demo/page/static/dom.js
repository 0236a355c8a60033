// Every node on the page is made here. Strings become text nodes, and are never parsed as HTML.

export const byId = (id) => document.getElementById(id);

/** el("p.note", {title: "…"}, "words", node) */
export function el(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

/** Replaces a node's children, keeping the keyboard on the control of the same name. */
export function refill(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement.name;
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  if (!focused) return;
  const controls = [...node.querySelectorAll("[name]")];
  controls.find((control) => control.name === focused)?.focus({ preventScroll: true });
}

export const count = (number, noun, plural = `${noun}s`) =>
  `${number} ${number === 1 ? noun : plural}`;
