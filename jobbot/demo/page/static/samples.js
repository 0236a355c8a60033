// The sample jobs: each is submitted to a stand-in, then asked about as a person would.

import { channelComposer } from "./composer.js";
import { toast } from "./dialogs.js";
import { byId, el, refill } from "./dom.js";
import { ask } from "./server.js";
import { HOME, change, goTo, state } from "./state.js";

const WAYS = [
  { label: "Command", opening: "/jobstatus" },
  { label: "Mention", opening: "@jobbot" },
  { label: "Shortcut", opening: "Started", next: "Now open ⋮ on that message: Watch this job." },
];

// Each of these plays in a channel of its own.
const SCENES = [
  { name: "feed", title: "A ComfyUI feed", shows: "No id to copy; then Run again" },
  { name: "storm", title: "A failure storm", shows: "200 failures, one team alert" },
];

let way = WAYS[0];
let typing = Promise.resolve(); // there is one box to type in, so launches take turns

export function drawSamples() {
  const { samples } = state.workspace;
  const buttons = samples.map((sample) => sampleButton(sample, launch));
  const scenes = SCENES.map((scene) => sampleButton(scene, play));
  refill(byId("samples"), buttons.slice(0, 2), scenes, buttons.slice(2));
  refill(byId("ways"), byId("ways").firstElementChild, WAYS.map(wayChoice));
  byId("first-sample").onclick = () => launch(samples[0]);
}

const sampleButton = (sample, start) =>
  el(
    "button",
    { onclick: () => start(sample) },
    el("b", {}, sample.title),
    el("small", {}, sample.shows),
  );

function wayChoice(choice) {
  const onchange = () => (way = choice);
  const radio = el("input", { type: "radio", name: "way", checked: choice === way, onchange });
  return el("label", {}, radio, choice.label);
}

function launch({ name }) {
  const { opening, next } = way;
  typing = typing.then(async () => {
    const job = await ask(`samples/${name}`);
    if (!job) return;
    // Only a command works in the conversation with the bot, and nothing does at Home.
    const stay = state.place === state.person.dm ? opening === "/jobstatus" : state.place !== HOME;
    const elsewhere = stay ? {} : { place: state.workspace.channels[0].id, thread: null };
    change({ sidebarOpen: false, ...elsewhere });
    await channelComposer.typeAndSend(`${opening} ${job.words}`);
    if (next) toast(next);
  });
}

async function play({ name }) {
  const scene = await ask(name);
  if (scene) goTo(scene.channel);
}
