// The sidebar: choose a channel, and the person to act as.

import { byId, el, refill } from "./dom.js";
import { avatar } from "./message.js";
import { ask } from "./server.js";
import { HOME, change, goTo, isUnread, mentionsMe, nameOf, state, visibleIn } from "./state.js";

let drawnPlaces;

export function drawPeople() {
  const { people } = state.workspace;
  refill(byId("people"), byId("people").firstElementChild, people.map(personChoice));
}

function personChoice(person) {
  function onchange() {
    const inOwnDm = state.place === state.person.dm;
    change(inOwnDm ? { person, place: person.dm, thread: null } : { person });
    if (state.place === HOME) ask("home");
  }
  const checked = person === state.person;
  const radio = el("input", { type: "radio", name: "person", checked, onchange });
  return el("label", {}, radio, avatar(person.id), nameOf(person.id));
}

export function drawPlaces() {
  document.body.classList.toggle("sidebar-open", state.sidebarOpen);
  byId("sidebar-toggle").ariaExpanded = state.sidebarOpen;

  const places = [
    ...state.workspace.channels.map(({ id }) => ({ id, icon: "#", name: nameOf(id) })),
    { id: state.person.dm, icon: "@", name: "jobbot" },
    { id: HOME, icon: "⌂", name: "App Home" },
  ].map((place) => ({ ...place, ...news(place.id), current: place.id === state.place }));
  // Replacing a button between its press and its release would lose the click.
  if (JSON.stringify(places) === drawnPlaces) return;
  drawnPlaces = JSON.stringify(places);
  refill(byId("places"), places.map(placeButton));
}

function news(place) {
  const unread = visibleIn(place).filter(isUnread);
  const mentions = unread.filter(mentionsMe).length;
  return { mentions, unread: unread.some(({ threadTs }) => !threadTs) };
}

function placeButton({ id, icon, name, unread, mentions, current }) {
  function onclick() {
    goTo(id);
    if (id === HOME) ask("home");
  }
  return el(
    unread ? "button.unread" : "button",
    { name: id, onclick, ariaCurrent: current ? "page" : null },
    el("span.icon", { ariaHidden: "true" }, icon),
    name,
    mentions > 0 && el("span.badge", { title: "Mentions of you" }, String(mentions)),
  );
}
