// The state of the page, and what a person can do to it.
import { drawStatus, drawTags, drawTasks, filters, setFilters } from "./header.js";
import { PhotoList } from "./list.js";
import { ask, byId, counted, say, setText, stepName, Stopped } from "./parts.js";
import { Stage } from "./stage.js";
import { Drafts, Place } from "./storage.js";

export class Review {
  rows = new Map();
  drafts = new Drafts();
  list = new PhotoList(this.rows, this.drafts, { onPick: (at) => this.moveTo(at), onMissing: () => this.refresh() });
  stage = new Stage(this.drafts, { onTake: (text) => this.accept(text), onTag: (tag) => this.filterBy(tag) });
  hasBegun = false; // Until then, the least sure photos may still rise to the top.
  #place;
  #tasks = []; // The requests under way whose answers will change what is open.
  #moves = 0;
  #ratedAtSort = 0;
  #isRefreshing = false;
  #isBehind = false; // Whether a refresh was asked for during another.

  constructor({ onChange }) {
    this.onChange = onChange;
  }

  get isBusy() {
    return this.#tasks.length > 0;
  }

  isAt(task) {
    return this.#tasks.includes(task);
  }

  start() {
    this.list.focus();
    return this.#during("start", async () => {
      const { status } = await ask("rows", { ids: [], in_view: [] });
      this.#place = new Place(status.key);
      const [earlier, drafted] = [this.#place.read(), this.drafts.restore(status.key)];
      if (earlier) setFilters(earlier.filters);
      this.hasBegun ||= Boolean(earlier ?? drafted);
      await this.sort(earlier?.name ?? drafted);
    });
  }

  /** The order changes only here and in `keepUp`, so that nothing moves while the person works. */
  sort(locate = "") {
    this.saveTyping();
    const hasChosen = this.#watch();
    return this.#during("sort", async () => {
      const answer = await ask("order", { ...filters(), locate });
      const { current } = this.list;
      if (!hasChosen() || current === undefined) return this.#show(answer);
      const ids = answer.ids.includes(current) ? answer.ids : [current, ...answer.ids];
      this.#show({ ...answer, ids, located: current });
    });
  }

  async keepUp() {
    if (this.hasBegun || byId("sort").hidden) return this.refresh();
    const answer = await ask("order", { ...filters(), locate: "" });
    if (!this.hasBegun) this.#show(answer);
  }

  #show({ ids, tags, located, status }) {
    this.#ratedAtSort = status.rated;
    drawTags(tags);
    this.list.show(ids, ids.indexOf(located));
    this.#forgetUnseen();
    this.take({ rows: [], status });
    this.refresh();
  }

  async #during(task, work) {
    drawTasks((this.#tasks = [...this.#tasks, task]));
    try {
      await work();
    } finally {
      drawTasks((this.#tasks = this.#tasks.toSpliced(this.#tasks.indexOf(task), 1)));
      this.onChange();
    }
  }

  /** Gives a test of whether the person has since chosen a photo or is typing. A late answer then leaves it open. */
  #watch() {
    const moves = this.#moves;
    return () => moves !== this.#moves || document.activeElement === this.stage.box;
  }

  filterBy(tag) {
    drawTags([], tag);
    this.list.focus();
    return this.sort();
  }

  async refresh() {
    this.#isBehind = this.#isRefreshing;
    if (this.#isRefreshing) return;
    this.#isRefreshing = true;
    const isAnswered = await this.#fetchRows();
    this.#isRefreshing = false;
    if (isAnswered && this.#isBehind) this.refresh();
  }

  async #fetchRows() {
    const { ids, position, wanted } = this.list;
    const answer = await ask("rows", { ids: wanted, in_view: ids.slice(position, position + 3) }).catch(report);
    if (answer) this.take(answer);
    return Boolean(answer);
  }

  /** The rows in sight stay until their new selves come, so that nothing blinks. */
  #forgetUnseen() {
    const wanted = new Set(this.list.wanted);
    for (const id of this.rows.keys()) if (!wanted.has(id)) this.rows.delete(id);
  }

  take({ rows, status }) {
    for (const row of rows) {
      this.rows.set(row.id, row);
      const draft = this.drafts.get(row.name); // Its saving may have been the server's last deed.
      if (draft?.held && draft.text.trim() === row.caption) this.drafts.set(row.name, null);
    }
    drawStatus(status);
    byId("sort").hidden = status.rated === this.#ratedAtSort;
    this.draw();
  }

  draw() {
    const { ids, position, current } = this.list;
    byId("stage").hidden = !ids.length;
    byId("empty").hidden = ids.length > 0;
    const place = `${(position + 1).toLocaleString("en")} of ${counted(ids.length, "photo")}, least sure first`;
    setText(byId("count"), ids.length ? place : "No photos");
    this.list.draw();
    const row = this.rows.get(current);
    this.stage.draw(row);
    if (row) this.#place.write({ name: row.name, filters: filters() });
    if (position + 1 < ids.length && this.ahead?.id !== String(ids[position + 1])) {
      this.ahead = Object.assign(new Image(), { id: ids[position + 1], src: `photos/${ids[position + 1]}/large` });
    }
    this.onChange();
  }

  moveTo(position) {
    this.saveTyping();
    this.#moves++;
    if (byId("stage").contains(document.activeElement)) this.list.focus();
    this.list.moveTo(position);
    this.draw();
    this.stage.reveal();
  }

  /** A slip of this one key must not put typing that was held back over another program's caption. */
  acceptShown() {
    if (this.stage.draft?.held) say("Press Enter to save your text, or Esc to discard it.");
    else this.accept();
  }

  /** Saves `text`, or else what the box holds, and goes on at once: a refusal brings the photo back. */
  accept(text) {
    const { row, draft } = this.stage;
    if (!row || row.fault) return;
    if (!draft && text === undefined && !row.caption) return this.stage.edit();
    this.#save(row, text ?? draft?.text ?? row.caption, true);
    this.moveTo(this.list.position + 1);
  }

  reopen() {
    this.list.focus();
    this.#save(this.stage.row, this.stage.row.caption, false);
  }

  saveTyping() {
    const { row, draft } = this.stage;
    if (draft && !draft.held && !draft.isSent) this.#save(row, draft.text, true);
  }

  discard() {
    if (this.stage.draft) this.drafts.set(this.stage.row.name, null);
    this.list.focus();
    this.draw();
  }

  /** `action` is "undo" or "redo". A second press while it works is impatience, and not a second step. */
  retrace(action) {
    if (this.isAt(action)) return;
    this.saveTyping();
    const hasChosen = this.#watch();
    return this.#during(action, async () => {
      const answer = await ask(action);
      if (answer.changed === 1 && !hasChosen()) this.#goTo(answer.rows[0].id);
      await this.#finish(answer, `${action === "undo" ? "Undid" : "Redid"} the ${stepName(answer.step)}.`);
    });
  }

  replaced(answer, isCancelled) {
    const done = isCancelled ? "The replacement is cancelled." : `Replaced in ${counted(answer.changed, "caption")}.`;
    return this.#during("replace", () => this.#finish(answer, done));
  }

  /** After a step that may have changed many captions. Keys wait for the new ones, or they would edit the old. */
  async #finish(answer, done) {
    this.#forgetUnseen();
    this.take(answer);
    await this.#fetchRows();
    say(answer.refused ? `${done} ${counted(answer.refused, "caption")} left alone. ${answer.reason}` : done);
  }

  async #save({ id, name, caption: shown }, caption, accepted) {
    const seen = this.drafts.get(name) ? this.drafts.get(name).seen : shown;
    const isEdit = caption !== seen;
    this.drafts.set(name, isEdit ? { text: caption, seen, isSent: true } : null);
    const saving = ask("save", { id, seen, caption, accepted }).catch((error) => ({ error }));
    const hasChosen = await Promise.resolve().then(() => this.#watch()); // Once the caller has gone on to the next.
    const answer = await saving;
    const later = this.drafts.get(name);
    const now = answer.error ? seen : answer.rows[0].caption;
    if (answer.error || answer.refused) {
      const reason = answer.error instanceof Stopped ? "" : (answer.error?.message ?? answer.reason);
      const advice = "Save again to replace that, or discard yours.";
      const theirs = now === seen ? "" : ` It now reads:\n${now ?? "(nothing)"}\n${advice}`;
      if (later) this.drafts.set(name, { text: later.text, seen: now, held: `Not saved. ${reason}${theirs}` });
      if (!hasChosen()) this.#goTo(id);
      say(`${name} is not saved. ${later ? "" : reason}`);
      if (answer.error instanceof Stopped) report(answer.error);
      return answer.error ? this.draw() : this.take(answer);
    }
    this.drafts.set(name, later && !later.isSent ? { ...later, seen: now } : null); // They may have typed on.
    this.take(answer);
    this.refresh();
    const reached = answer.reached ? ` Its wording is suggested for ${counted(answer.reached, "similar photo")}.` : "";
    const isAll = answer.status.accepted === answer.status.total ? " Every caption is accepted." : "";
    const done = !now ? "The caption is removed" : !accepted ? "Reopened" : isEdit ? "Saved" : "Accepted";
    say(`${done}.${reached}${isAll}`);
  }

  #goTo(id) {
    if (this.list.ids.includes(id)) this.moveTo(this.list.ids.indexOf(id));
  }
}

export function report(error) {
  if (error instanceof Stopped) setText(byId("alert"), error.message);
  else say(error.message);
}
