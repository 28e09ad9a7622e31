// The dialog of find and replace, which shows what it will change before it does.
import { ask, byId, counted, element, setText } from "./parts.js";

export class ReplaceDialog {
  dialog = byId("replace");
  #form = this.dialog.querySelector("form");
  #ids = [];
  #timer;

  constructor({ onDone }) {
    this.#form.addEventListener("input", () => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#preview(), 150);
    });
    this.#form.addEventListener("submit", async (event) => {
      event.preventDefault();
      clearTimeout(this.#timer);
      if (this.#form.ariaBusy) return; // A second Enter would turn "dog" into "our our dog".
      this.#form.ariaBusy = true;
      this.#tell("Replacing…");
      const answer = await this.#ask(false);
      this.#form.ariaBusy = null;
      if (!answer) return;
      this.dialog.close();
      onDone(answer);
    });
    byId("close-replace").addEventListener("click", () => this.dialog.close());
  }

  open(ids) {
    this.#ids = ids;
    setText(byId("replace-scope"), `In the ${counted(ids.length, "photo")} listed. You can undo it.`);
    this.dialog.showModal();
    this.#form.elements.find.select();
    this.#preview();
  }

  #ask(preview) {
    const fields = { ids: this.#ids, preview };
    for (const input of this.#form.querySelectorAll("input")) {
      fields[input.name] = input.type === "checkbox" ? input.checked : input.value;
    }
    return ask("replace", fields).catch((error) => this.#tell(error.message));
  }

  async #preview() {
    if (!this.#form.elements.find.value) return this.#tell("Type the words to find.");
    const answer = await this.#ask(true);
    if (!answer) return;
    const spared = answer.spared ? ` It leaves ${counted(answer.spared, "accepted caption")} alone.` : "";
    this.#tell(`This changes ${counted(answer.count, "caption")}.${spared}`, answer.examples);
  }

  #tell(text, examples = []) {
    setText(byId("replace-count"), text);
    const line = (tag, words) => element(tag, { dir: "auto" }, words);
    const items = examples.map(([before, after]) => element("li", {}, line("del", before), line("ins", after)));
    byId("replace-examples").replaceChildren(...items);
  }
}
