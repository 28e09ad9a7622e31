// Keys that come before their photo does. They wait, with all that follows them, and then act in their order.
import { byId } from "./parts.js";

const CARET_MOVES = {
  ArrowLeft: ["left", "character"], ArrowRight: ["right", "character"],
  ArrowUp: ["backward", "line"], ArrowDown: ["forward", "line"],
  Home: ["backward", "lineboundary"], End: ["forward", "lineboundary"],
};
const DELETIONS = { Backspace: ["backward", "delete"], Delete: ["forward", "forwardDelete"] };
const OTHER_KEYS = ["Enter", "Escape", "Tab", "PageUp", "PageDown"];

export class Typeahead {
  #waiting = []; // Keydown events, and functions for clicks and for text that no single key typed.
  #catcher = byId("catcher"); // Accents, input methods and pasting give their text only to a field that has the focus.
  #focused;
  #isComposing = false;

  /** `keys` says of a key what its command is, whether it must wait, and whether typing is likely to follow it. */
  constructor(keys) {
    this.keys = keys;
    document.addEventListener("keydown", (event) => this.#pressed(event));
    for (const type of ["mousedown", "click"]) document.addEventListener(type, (event) => this.#clicked(event), true);
    this.#catcher.addEventListener("compositionstart", () => (this.#isComposing = true));
    this.#catcher.addEventListener("compositionend", () => this.#caught());
    this.#catcher.addEventListener("input", (event) => event.isComposing || this.#caught());
  }

  /** To be called whenever a reason to wait may have passed. */
  resume() {
    if (!this.#waiting.length || this.#isComposing) return;
    if (document.activeElement === this.#catcher) this.#focused.focus({ preventScroll: true });
    while (this.#waiting.length) {
      const [next] = this.#waiting;
      if (next instanceof Event && this.keys.mustWait(next)) return this.#catchText();
      this.#waiting.shift();
      if (next instanceof Event) (this.keys.commandFor(next) || imitate)(next);
      else next();
    }
  }

  clear() {
    this.#waiting = [];
  }

  #pressed(event) {
    if (event.isComposing) return;
    if (this.#waiting.length || this.keys.mustWait(event)) {
      if (!canImitate(event)) return; // Such as F5, which stays the browser's.
      event.preventDefault();
      this.#waiting.push(event);
      return this.#catchText();
    }
    const command = this.keys.commandFor(event);
    if (!command) return;
    event.preventDefault();
    command();
  }

  /** A click would take the waiting keys to another photo. Cancel can't wait, of course. */
  #clicked(event) {
    const control = event.target.closest("button, input, select, textarea, .item");
    if (!this.#waiting.length || !event.isTrusted || control?.id === "close-replace") return;
    event.preventDefault();
    event.stopPropagation();
    if (event.type === "click" && control) this.#waiting.push(() => (control.focus(), control.click()));
  }

  #catchText() {
    if (document.activeElement === this.#catcher || !this.#waiting.some(this.keys.startsTyping)) return;
    this.#focused = document.activeElement;
    this.#catcher.focus({ preventScroll: true });
  }

  #caught() {
    const text = this.#catcher.value;
    this.#catcher.value = "";
    this.#isComposing = false;
    this.#waiting.push(() => type(text));
    setTimeout(() => this.resume());
  }
}

const type = (text) => text && document.execCommand("insertText", false, text);

/** Ctrl with Alt is how Windows reports AltGr. */
const isCharacter = ({ key, ctrlKey, altKey, metaKey }) => [...key].length === 1 && !metaKey && (!ctrlKey || altKey);

function canImitate(event) {
  const { key } = event;
  if (isCharacter(event) || key in CARET_MOVES || key in DELETIONS || OTHER_KEYS.includes(key)) return true;
  return ["a", "y", "z"].includes(shortcutOf(event));
}

/** Does what the browser would have done with the key, since it acts on no event that a script sends. */
function imitate(event) {
  const { key, shiftKey, ctrlKey, altKey, metaKey } = event;
  const control = document.activeElement;
  if (key === "Tab") return tab(shiftKey ? -1 : 1);
  if (key === "Enter" && control.matches("input")) return control.form.requestSubmit();
  if (!control.matches("textarea, input:not([type=checkbox])")) return [" ", "Enter"].includes(key) && control.click();
  if (key === "Enter" || isCharacter(event)) return type(key === "Enter" ? "\n" : key);
  const isByWord = ctrlKey || altKey;
  if (key in DELETIONS) {
    const [direction, command] = DELETIONS[key];
    if (isByWord && control.selectionStart === control.selectionEnd) getSelection().modify("extend", direction, "word");
    return document.execCommand(command);
  }
  if (key in CARET_MOVES) {
    const [direction, unit] = CARET_MOVES[key];
    const further = { character: metaKey ? "lineboundary" : isByWord && "word", lineboundary: ctrlKey && "documentboundary" };
    return getSelection().modify(shiftKey ? "extend" : "move", direction, further[unit] || unit);
  }
  const command = { a: "selectAll", y: "redo", z: shiftKey ? "redo" : "undo" }[shortcutOf(event)];
  if (command) document.execCommand(command);
}

function tab(step) {
  const scope = document.activeElement.closest("dialog") ?? document;
  const stops = [...scope.querySelectorAll(":enabled:not(option, #catcher), [tabindex='0']")].filter((stop) => stop.offsetParent);
  const next = stops.at((stops.indexOf(document.activeElement) + step) % stops.length);
  next.focus();
  if (next.matches("input")) next.select();
}

/**
 * A key's name, in lower case. Latin letters count as printed, wherever Dvorak or AZERTY has them. Other scripts'
 * letters go by their place, as do the digits, for which AZERTY wants Shift.
 */
export function shortcutOf({ key = "", code = "", shiftKey }) {
  if (/^Key/.test(code) && /^(?!\p{Script=Latin})[\p{L}\p{M}]$/u.test(key)) return code.at(-1).toLowerCase();
  if (/^Digit/.test(code) && !shiftKey) return code.at(-1);
  return code === "Slash" && key === "." ? "/" : key.toLowerCase(); // Russian has its full stop there.
}
