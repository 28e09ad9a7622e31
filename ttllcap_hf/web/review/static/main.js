// Keys, clicks and the clock.
import { byId, counted } from "./parts.js";
import { ReplaceDialog } from "./replace.js";
import { report, Review } from "./review.js";

const review = new Review();
const { list, stage } = review;
const replacing = new ReplaceDialog({
  onDone: (answer) => review.finish(answer, `Replaced in ${counted(answer.changed, "caption")}.`),
});
const step = (by) => () => review.moveTo(list.position + by);
const choose = (key) => () => document.querySelector(`.choice[aria-keyshortcuts="${key}"]`)?.click();
const replace = () => (review.saveTyping(), replacing.open(list.ids));

const MOVES = {
  arrowdown: step(1), arrowright: step(1), j: step(1), pagedown: step(10), end: step(Infinity),
  arrowup: step(-1), arrowleft: step(-1), k: step(-1), pageup: step(-10), home: step(-Infinity),
};
const COMMANDS = {
  a: () => review.accept(), e: () => stage.edit(), u: () => review.undo(), r: replace,
  enter: () => (stage.draft ? review.accept() : stage.edit()),
  escape: () => review.discard(),
  "/": () => (byId("words").focus(), byId("words").select()),
  ...Object.fromEntries([..."S12345"].map((key) => [key.toLowerCase(), choose(key)])),
};
const IN_CAPTION = { enter: () => review.accept(), escape: () => review.discard() };
const IN_FILTER = { enter: () => filter().then(() => list.focus()), escape: () => list.focus() };

function commandFor(event) {
  const { target, shiftKey, ctrlKey, metaKey, altKey } = event;
  const key = event.key.toLowerCase();
  if (replacing.dialog.open || event.isComposing || altKey) return null;
  if (target === stage.box) return shiftKey ? null : IN_CAPTION[key];
  if (target.matches("input")) return IN_FILTER[key];
  if (target.matches("select")) return key === "escape" && IN_FILTER[key];
  if (ctrlKey || metaKey) return key === "z" && !shiftKey && COMMANDS.u;
  if (key === "enter" && target.matches("button")) return null;
  return MOVES[key] ?? (!event.repeat && COMMANDS[key]); // A key that is held down accepts one photo.
}

document.addEventListener("keydown", (event) => {
  const command = commandFor(event);
  if (!command) return;
  event.preventDefault();
  command();
});

const CLICKS = {
  accept: COMMANDS.a, discard: COMMANDS.escape, previous: step(-1), next: step(1), reopen: () => review.reopen(),
  undo: () => (list.focus(), review.undo()), "open-replace": replace, sort: () => (list.focus(), review.sort()),
};
for (const [id, command] of Object.entries(CLICKS)) byId(id).addEventListener("click", () => command());

// Leaving the photo's controls saves its caption. Looking at another window does not.
byId("stage").addEventListener("focusout", (event) => {
  if (document.hasFocus() && !byId("stage").contains(event.relatedTarget)) review.saveTyping();
});

let pause;
const filter = () => (clearTimeout(pause), review.sort());
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("filters").addEventListener("input", () => {
  clearTimeout(pause);
  pause = setTimeout(filter, 200);
});
window.addEventListener("unhandledrejection", (event) => (event.preventDefault(), report(event.reason)));

// Until the person begins, the least sure photos may still rise to the top.
let hasBegun = false;
for (const name of ["keydown", "pointerdown", "wheel"]) addEventListener(name, () => (hasBegun = true), true);
setInterval(() => {
  if (document.hidden || replacing.dialog.open) return;
  if (hasBegun || byId("sort").hidden || stage.draft) review.refresh();
  else review.sort();
}, 1500);

await review.start();
list.focus();
