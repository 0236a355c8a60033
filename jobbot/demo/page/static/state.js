// What the server has told us, and where the visitor is looking.

export const HOME = "home";

export const state = {
  workspace: null,
  messages: new Map(),
  seen: new Set(), // ids of the messages that have been on screen, each with its reader
  person: null,
  place: null, // a channel's id, or HOME
  thread: null, // the ts of the open thread's root
  sidebarOpen: false, // matters only in a narrow window
};

const listeners = [];
export const onChange = (listener) => listeners.push(listener);

export function change(changes = {}) {
  Object.assign(state, changes);
  for (const listener of listeners) listener();
  if (!state.workspace) return;
  const { person, place, thread, seen } = state;
  const view = { person: person.id, place, thread, seen: [...seen] };
  sessionStorage.setItem("view", JSON.stringify(view));
}

/** Looks where this tab was looking before a reload. A restarted demo has none of its threads. */
export function restoreView() {
  const { people, channels } = state.workspace;
  const { person, place, thread, seen } = JSON.parse(sessionStorage.getItem("view")) ?? {};
  state.person = people.find(({ id }) => id === person) ?? people[0];
  const places = [...channels.map(({ id }) => id), state.person.dm, HOME];
  state.place = places.includes(place) ? place : places[0];
  state.thread = state.messages.has(thread) ? thread : null;
  state.seen = new Set(seen);
}

export const goTo = (place, thread = null) => change({ place, thread, sidebarOpen: false });

export const nameOf = (id) => state.workspace.names[id] ?? id;

export const visibleIn = (channel) =>
  [...state.messages.values()].filter(
    (message) =>
      message.channel === channel && (!message.onlyFor || message.onlyFor === state.person.id),
  );

export const repliesTo = (root) =>
  visibleIn(root.channel).filter((message) => message.threadTs === root.ts);

const sighting = (message) => `${state.person.id} ${message.id}`;
export const markSeen = (message) => state.seen.add(sighting(message));
export const isUnread = (message) =>
  message.user !== state.person.id && !state.seen.has(sighting(message));
export const mentionsMe = (message) => message.pings.includes(state.person.id);
