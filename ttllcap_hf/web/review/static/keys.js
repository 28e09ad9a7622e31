// Which command a key is, and when it has to wait.
import { byId } from "./parts.js";
import { shortcutOf } from "./typeahead.js";

export function keysFor(review, replacing) {
  const { list, stage } = review;
  const step = (by) => () => review.moveTo(list.position + by);
  const choose = (key) => () => document.querySelector(`.choice[aria-keyshortcuts="${key}"]`)?.click();
  const filter = () => (byId("words").focus(), byId("words").select());
  // With no photo to edit, the typing that follows must still not run as commands.
  const edit = () => (stage.row ? stage.edit() : filter());
  const [undo, redo] = ["undo", "redo"].map((action) => () => review.retrace(action));
  const [save, discard, leave] = [() => review.accept(), () => review.discard(), () => list.focus()];

  const moves = {
    arrowdown: step(1), arrowright: step(1), j: step(1), pagedown: step(10), end: step(Infinity),
    arrowup: step(-1), arrowleft: step(-1), k: step(-1), pageup: step(-10), home: step(-Infinity),
  };
  const commands = {
    a: () => review.acceptShown(), e: edit, u: undo, y: redo, "/": filter, escape: discard,
    enter: () => (stage.draft ? save() : edit()),
    r: () => (review.saveTyping(), replacing.open(list.ids)),
    ...Object.fromEntries([..."S12345"].map((key) => [key.toLowerCase(), choose(key)])),
  };

  function commandFor(event) {
    const { shiftKey, ctrlKey, metaKey, altKey, repeat } = event;
    const [key, focused] = [shortcutOf(event), document.activeElement];
    if (replacing.dialog.open) return key === "escape" && (() => replacing.cancel());
    if (altKey) return null;
    if (focused === stage.box) return !shiftKey && { enter: save, escape: discard }[key];
    if (focused.matches("input")) return { enter: leave, escape: leave }[key];
    if (ctrlKey || metaKey) return !repeat && { z: shiftKey ? redo : undo, y: redo }[key];
    if (key === "enter" && focused.matches("button, select")) return null;
    // A menu keeps its arrows and Home and End. Its letters would choose "Accepted" where A was meant to accept.
    if (focused.matches("select") && key.length > 1) return key === "escape" && leave;
    return moves[key] ?? (!repeat && commands[key]); // A key that is held down accepts one photo.
  }

  function mustWait(event) {
    if (replacing.isBusy) return !["Enter", "Escape"].includes(event.key);
    if (replacing.dialog.open) return false;
    if (document.activeElement === stage.box) return !stage.row;
    const command = commandFor(event);
    if (!command || command === leave) return false;
    if ((command === undo && review.isAt("undo")) || (command === redo && review.isAt("redo"))) return false;
    return review.isBusy || (list.ids.length > 0 && !stage.row && !Object.values(moves).includes(command));
  }

  return { commandFor, mustWait, startsTyping: (event) => ["e", "enter", "/", "r"].includes(shortcutOf(event)) };
}
