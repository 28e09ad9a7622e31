// The dialog of find and replace, which shows what it will change before it does.
import { ask, askAtOnce, byId, counted, element, marked, setPath, setText } from "./parts.js";

const TYPING_PAUSE_MS = 150;
const CONTEXT = 40; // The characters that a preview keeps on each side of a change.

export class ReplaceDialog {
  dialog = byId("replace");
  #form = this.dialog.querySelector("form");
  #changes = byId("replace-changes");
  #ids = [];
  #timer;
  #job = null; // The replacement that is under way.

  constructor({ onDone, onGivenUp }) {
    Object.assign(this, { onDone, onGivenUp });
    this.#form.addEventListener("input", () => {
      clearTimeout(this.#timer);
      byId("more-changes").hidden = true;
      this.#timer = setTimeout(() => this.#preview(), TYPING_PAUSE_MS);
    });
    this.#form.addEventListener("submit", (event) => (event.preventDefault(), this.#replace()));
    this.dialog.addEventListener("cancel", (event) => (event.preventDefault(), this.cancel()));
    byId("close-replace").addEventListener("click", () => this.cancel());
    byId("more-changes").addEventListener("click", () => {
      this.#changes.focus();
      byId("more-changes").hidden = true;
      this.#preview(this.#changes.children.length);
    });
  }

  get isBusy() {
    return this.#job !== null;
  }

  open(ids) {
    this.#ids = ids;
    setText(byId("replace-scope"), `In the ${counted(ids.length, "photo")} listed. You can undo it.`);
    this.dialog.showModal();
    this.#form.elements.find.select();
    this.#preview();
  }

  /** During a replacement the dialog stays, so that no other step can come between it and its taking back. */
  cancel() {
    if (!this.#job) return this.dialog.close();
    this.#job.isCancelled = true;
    setText(byId("replace-count"), "Cancelling…");
    this.onGivenUp();
    askAtOnce("cancel", { job: this.#job.id });
  }

  async #replace() {
    clearTimeout(this.#timer);
    if (this.#job) return; // A second Enter would turn "dog" into "our our dog".
    const job = (this.#job = { id: String(Math.random()), isCancelled: false });
    setText(byId("replace-count"), "Replacing…"); // The list stays, or Cancel would jump.
    try {
      let answer = await ask("replace", { ...this.#fields(), preview: false, job: job.id });
      if (job.isCancelled && answer.changed) answer = await ask("undo"); // It had finished by then.
      this.dialog.close();
      this.onDone(answer, job.isCancelled);
    } catch (error) {
      this.#tell(error.message);
      this.onGivenUp();
    } finally {
      this.#job = null;
    }
  }

  #fields() {
    const inputs = [...this.#form.querySelectorAll("input")];
    const values = inputs.map((input) => [input.name, input.type === "checkbox" ? input.checked : input.value]);
    return { ids: this.#ids, ...Object.fromEntries(values) };
  }

  /** Lists the changes from the one at `start` on, as many as the server gives at a time. */
  async #preview(start = 0) {
    if (!this.#form.elements.find.value) return this.#tell("Type the words to find.");
    const answer = await ask("replace", { ...this.#fields(), preview: true, start }).catch((error) => ({ error }));
    if (this.#job) return;
    if (answer.error) return this.#tell(answer.error.message);
    const spared = answer.spared ? ` It leaves ${counted(answer.spared, "accepted caption")} alone.` : "";
    if (!start) this.#tell(`This changes ${counted(answer.count, "caption")}.${spared}`);
    this.#changes.append(...answer.changes.map(changeItem));
    const left = answer.count - this.#changes.children.length;
    Object.assign(byId("more-changes"), { hidden: left <= 0, textContent: `Show more (${left.toLocaleString("en")} left)` });
  }

  #tell(text) {
    setText(byId("replace-count"), text);
    this.#changes.replaceChildren();
    byId("more-changes").hidden = true;
  }
}

function changeItem({ name, before, after, removed, added }) {
  const path = element("span", { className: "muted path" });
  setPath(path, name);
  return element("li", {}, path, excerpt(before, removed, "del"), excerpt(after ?? "", added, "ins"));
}

/** The text with its changed words marked. Long stretches between them are cut, so that every change is in sight. */
function excerpt(text, spans, tag) {
  const nodes = marked(text, spans, tag).map((node, at, all) => {
    if (typeof node !== "string" || [...node].length <= 2 * CONTEXT) return node;
    const head = at === 0 && all.length > 1 ? "" : [...node].slice(0, CONTEXT).join("").replace(/ \S{0,15}$/, "");
    const tail = at === all.length - 1 ? "" : [...node].slice(-CONTEXT).join("").replace(/^\S{0,15} /, "");
    return `${head}${head && " "}…${tail && " "}${tail}`;
  });
  return element("p", { dir: "auto" }, ...nodes);
}
