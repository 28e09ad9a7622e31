// Joins the parts, and listens to clicks, the filters and the clock.
import { keysFor } from "./keys.js";
import { byId } from "./parts.js";
import { ReplaceDialog } from "./replace.js";
import { report, Review } from "./review.js";
import { Typeahead } from "./typeahead.js";

const DOUBLE_TAP_MS = 500;
const DOUBLE_TAP_PIXELS = 30;
const TYPING_PAUSE_MS = 200;
const REFRESH_MS = 1500;

const review = new Review({ onChange: () => queueMicrotask(() => typeahead.resume()) });
const { list } = review;
const replacing = new ReplaceDialog({
  onDone: (answer, isCancelled) => review.replaced(answer, isCancelled),
  onGivenUp: () => typeahead.clear(), // Those keys were meant for the replaced captions.
});

// A double tap's second half would land on the next photo, which nobody has seen.
let acceptingTap = null;
for (const type of ["mousedown", "click"]) {
  document.addEventListener(type, guardAgainstDoubleTap, true);
}

function guardAgainstDoubleTap(event) {
  if (!event.detail) return; // A key's click.
  const { timeStamp, x, y } = acceptingTap ?? {};
  if (event.timeStamp - timeStamp < DOUBLE_TAP_MS && Math.hypot(event.x - x, event.y - y) < DOUBLE_TAP_PIXELS) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else if (event.type === "click" && event.target.closest(".primary, .choice")) acceptingTap = event;
}

const typeahead = new Typeahead(keysFor(review, replacing));

const CLICKS = {
  accept: () => review.accept(),
  discard: () => review.discard(),
  reopen: () => review.reopen(),
  previous: () => review.moveTo(list.position - 1),
  next: () => review.moveTo(list.position + 1),
  undo: () => (list.focus(), review.retrace("undo")),
  redo: () => (list.focus(), review.retrace("redo")),
  sort: () => (list.focus(), review.sort()),
  "open-replace": () => (list.focus(), review.saveTyping(), replacing.open(list.ids)),
};
for (const [id, command] of Object.entries(CLICKS)) byId(id).addEventListener("click", command);

// Leaving the photo's controls saves its caption. Looking at another window does not.
byId("stage").addEventListener("focusout", (event) => {
  if (document.hasFocus() && !byId("stage").contains(event.relatedTarget)) review.saveTyping();
});

let pause = null;
function filter() {
  clearTimeout(pause);
  pause = null;
  review.sort();
}
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("words").addEventListener("input", () => {
  clearTimeout(pause);
  pause = setTimeout(filter, TYPING_PAUSE_MS);
});
byId("words").addEventListener("blur", () => pause && filter()); // At once, so that the next keys wait for it.

// The arrows stay with a menu only for someone who came to it by keyboard.
for (const menu of byId("filters").querySelectorAll("select")) {
  let isByPointer = false;
  menu.addEventListener("pointerdown", () => (isByPointer = true));
  menu.addEventListener("blur", () => (isByPointer = false));
  menu.addEventListener("change", () => {
    if (isByPointer) list.focus();
    filter();
  });
}

addEventListener("unhandledrejection", (event) => (event.preventDefault(), report(event.reason)));
for (const type of ["keydown", "pointerdown", "wheel"]) addEventListener(type, () => (review.hasBegun = true), true);
setInterval(() => document.hidden || replacing.dialog.open || review.keepUp(), REFRESH_MS);

await review.start();
