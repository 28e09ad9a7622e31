// The list of photos. Only the items in sight exist, so its length costs nothing.
import { badgeOf, byId, element, marked, setPath, setText } from "./parts.js";

const HEIGHT = 84; // Of an item, as in layout.css.
const MARGIN = 8; // Items beyond each end of the view.

export class PhotoList {
  ids = [];
  position = 0;
  #items = new Map();
  #box = byId("list");

  constructor(rows, drafts, { onPick, onMissing }) {
    Object.assign(this, { rows, drafts, onPick, onMissing });
    this.#box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.#box);
  }

  get current() {
    return this.ids[this.position];
  }

  /** The open photo and its neighbours, and those in sight. */
  get wanted() {
    const around = this.ids.slice(Math.max(this.position - 2, 0), this.position + MARGIN);
    return [...new Set([...around, ...this.ids.slice(...this.#span())])];
  }

  show(ids, position) {
    this.ids = ids;
    byId("items").style.height = `${ids.length * HEIGHT}px`;
    this.moveTo(position);
  }

  moveTo(position) {
    this.position = Math.max(Math.min(position, this.ids.length - 1), 0);
    const top = this.position * HEIGHT;
    const room = this.#box.clientHeight;
    const ahead = Math.min(2 * HEIGHT, room); // The next photo stays in sight.
    this.#box.scrollTop = Math.min(Math.max(this.#box.scrollTop, top + ahead - room), top);
    this.draw();
  }

  focus() {
    this.#box.focus({ preventScroll: true });
  }

  draw() {
    const [first, end] = this.#span();
    const shown = new Map(this.ids.slice(first, end).map((id, at) => [id, first + at]));
    if (this.current !== undefined) shown.set(this.current, this.position);
    for (const [id, item] of this.#items) {
      if (shown.has(id)) continue;
      item.querySelector("img").removeAttribute("src"); // Gives up a thumbnail that is still on its way.
      item.remove();
      this.#items.delete(id);
    }
    for (const [id, position] of shown) this.#fill(this.#items.get(id) ?? this.#add(id), id, position);
    this.#box.setAttribute("aria-activedescendant", this.current === undefined ? "" : `photo-${this.current}`);
    if (this.wanted.some((id) => !this.rows.has(id))) this.onMissing();
  }

  #span() {
    const first = Math.floor(this.#box.scrollTop / HEIGHT);
    return [Math.max(first - MARGIN, 0), first + Math.ceil(this.#box.clientHeight / HEIGHT) + MARGIN];
  }

  #add(id) {
    const facts = element("div", { className: "facts" });
    facts.append(element("span"), element("span", { className: "badge accent" }));
    facts.append(element("span", { className: "muted path" }));
    const words = element("div", {}, element("span", { className: "text", dir: "auto" }), facts);
    const item = element("div", { className: "item", id: `photo-${id}`, role: "option" });
    item.append(element("img", { alt: "", loading: "lazy", fetchPriority: "low" }), words);
    item.addEventListener("click", () => this.onPick(this.ids.indexOf(id)));
    byId("items").append(item);
    this.#items.set(id, item);
    return item;
  }

  #fill(item, id, position) {
    item.style.top = `${position * HEIGHT}px`;
    Object.assign(item, { ariaSelected: position === this.position, ariaPosInSet: position + 1 });
    item.ariaSetSize = this.ids.length;
    const row = this.rows.get(id);
    const [badge, extra, name] = item.querySelector(".facts").children;
    extra.hidden = !row || !(row.suggestion || this.drafts.get(row.name)?.held);
    if (!row) return;
    const image = item.querySelector("img"); // Only now, so that a fast scroll asks for no thumbnails.
    if (!image.src) image.src = `photos/${id}/small`;
    const [words, kind] = badgeOf(row);
    badge.className = `badge ${kind}`;
    setText(badge, words);
    setText(extra, this.drafts.get(row.name)?.held ? "Not saved" : "Suggestion");
    setPath(name, row.name);
    const content = JSON.stringify([row.caption, row.doubtful]);
    if (item.drawn !== content) item.querySelector(".text").replaceChildren(...marked(row.caption ?? "", row.doubtful));
    item.drawn = content;
  }
}
