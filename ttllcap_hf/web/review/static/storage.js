// What the browser keeps, so that it outlives a reload and a kill of the server. Storage can be turned off.

/** The open photo and the filters, for this tab alone. */
export class Place {
  constructor(key) {
    this.key = `ttllcap-review-place:${key}`;
  }

  read() {
    try {
      return JSON.parse(sessionStorage.getItem(this.key));
    } catch {}
  }

  write(place) {
    try {
      sessionStorage.setItem(this.key, JSON.stringify(place));
    } catch {}
  }
}

/** Typing that is not saved yet. */
export class Drafts {
  #key;
  #byName = new Map();

  /** A draft from an earlier visit is `held`: only the person's own word saves it. */
  restore(key) {
    this.#key = `ttllcap-review-1:${key}`;
    try {
      for (const [name, { text, seen }] of JSON.parse(localStorage.getItem(this.#key) ?? "[]")) {
        this.#byName.set(name, { text, seen, held: "You typed this earlier, and it is not saved yet." });
      }
    } catch {}
    return [...this.#byName.keys()].at(-1);
  }

  get(name) {
    return this.#byName.get(name);
  }

  set(name, draft) {
    this.#byName.delete(name);
    if (draft) this.#byName.set(name, draft);
    try {
      localStorage.setItem(this.#key, JSON.stringify([...this.#byName]));
    } catch {}
  }
}
