// The open photo: its caption, the other captions to take, and its tags.
import { badgeOf, byId, element, marked, setPath, setText } from "./parts.js";

export class Stage {
  row;
  box = byId("caption");
  #drawn;

  constructor(drafts, { onTake, onTag }) {
    Object.assign(this, { drafts, onTake, onTag });
    this.box.addEventListener("input", () => this.#typed());
    const showPhoto = (isRead) => {
      byId("photo").hidden = !isRead;
      byId("no-photo").hidden = isRead;
    };
    byId("photo").addEventListener("load", () => showPhoto(true));
    byId("photo").addEventListener("error", () => showPhoto(false));
    // A click on a button leaves the focus where it is, since leaving the box would save it first.
    byId("stage").addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
  }

  get draft() {
    return this.row && this.drafts.get(this.row.name);
  }

  edit() {
    this.box.focus();
    this.box.setSelectionRange(this.box.value.length, this.box.value.length);
  }

  /** The last photo's choices, or on a phone the list, may have been scrolled to. */
  reveal() {
    byId("stage").querySelector(".frame").scrollIntoView({ block: "nearest" });
  }

  /** `row` is undefined while it is on its way. The box stays, so that a click in it and the typing after it can wait. */
  draw(row) {
    if (row?.id !== this.row?.id) {
      byId("photo").hidden = byId("no-photo").hidden = true; // Or the last photo would stand above this caption.
      if (row) byId("photo").src = `photos/${row.id}/large`;
    }
    this.row = row;
    byId("stage").ariaBusy = !row;
    this.box.readOnly = !row || Boolean(row.fault);
    this.box.placeholder = row ? "No caption yet. Write one." : "";
    if (!row) return this.#drawText("", []);
    const [words, kind] = badgeOf(row);
    const draft = this.draft;
    const text = draft?.text ?? row.caption ?? "";
    this.#drawText(text, text === row.caption ? row.doubtful : []);
    byId("photo").alt = row.name;
    byId("badge").className = `badge ${kind}`;
    const hasFigure = row.confidence !== null && row.caption && !row.accepted && !row.fault;
    setText(byId("badge"), hasFigure ? `${words} · ${Math.floor(100 * row.confidence)}%` : words);
    setPath(byId("name"), row.name);
    setText(byId("notice"), row.fault ?? draft?.held ?? "");
    setText(byId("accept").firstChild, draft ? "Save" : "Accept");
    setText(byId("accept").lastChild, draft ? "Enter" : "A");
    byId("accept").disabled = Boolean(row.fault);
    byId("discard").hidden = !draft;
    byId("reopen").hidden = !row.accepted || !row.caption;
    this.#drawChoices(row);
  }

  /** A field can't mark words, so a copy lies behind it. That also gives it its height. */
  #drawText(text, spans) {
    if (this.box.value !== text) this.box.value = text;
    byId("marks").replaceChildren(...marked(`${text} `, spans));
    const doubts = [...byId("marks").children].map((mark) => `“${mark.textContent}”`);
    setText(byId("doubts"), doubts.length ? `The model doubts ${doubts.join(", ")}.` : "");
  }

  #typed() {
    const { name, caption } = this.row;
    const draft = { seen: caption, ...this.draft, text: this.box.value, isSent: false };
    this.drafts.set(name, draft.text === (caption ?? "") && !this.draft?.isSent ? null : draft);
    this.draw(this.row);
  }

  /** Only when they change, so that a button keeps the focus. */
  #drawChoices({ id, suggestion, alternatives, tags, waiting, fault }) {
    const content = JSON.stringify([id, suggestion, alternatives, tags, waiting, fault]);
    if (content === this.#drawn) return;
    this.#drawn = content;
    const choices = alternatives.map((text, at) => this.#choice(String(at + 1), text));
    if (suggestion) {
      const why = element("small", {}, `Suggested by your correction of ${suggestion.source}`);
      choices.unshift(this.#choice("S", suggestion.caption, why));
      choices[0].classList.add("suggested");
    }
    if (waiting) choices.push(element("p", { className: "muted" }, "Other captions are on their way…"));
    byId("choices").replaceChildren(...(fault ? [] : choices));
    const chips = tags.map((tag) => element("button", { dir: "auto", onclick: () => this.onTag(tag) }, tag));
    byId("tags").replaceChildren(...chips);
  }

  #choice(key, text, ...more) {
    const words = element("span", { dir: "auto" }, element("span", { className: "text" }, text), ...more);
    const properties = { className: "choice", ariaKeyShortcuts: key, onclick: () => this.onTake(text) };
    return element("button", properties, element("kbd", { ariaHidden: true }, key), words);
  }
}
