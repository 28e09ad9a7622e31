// The state of the page, and what a person can do to it.
import { Drafts } from "./drafts.js";
import { drawStatus, drawTags, filters } from "./header.js";
import { PhotoList } from "./list.js";
import { ask, byId, counted, say, setText, Stopped } from "./parts.js";
import { Stage } from "./stage.js";

export class Review {
  rows = new Map();
  drafts = new Drafts();
  list = new PhotoList(this.rows, this.drafts, { onPick: (at) => this.pick(at), onMissing: () => this.refresh() });
  stage = new Stage(this.drafts, { onTake: (text) => this.accept(text), onTag: (tag) => this.filterBy(tag) });
  #ratedAtSort = 0;
  #isRefreshing = false;
  #isBehind = false; // Whether a refresh was asked for during another.

  async start() {
    const { status } = await ask("rows", { ids: [], in_view: [] });
    await this.sort(this.drafts.restore(status.key));
  }

  /** The order changes only here, so that nothing moves while the person works. */
  async sort(locate = "") {
    this.saveTyping();
    const { ids, tags, located, status } = await ask("order", { ...filters(), locate });
    this.#ratedAtSort = status.rated;
    drawTags(tags);
    this.list.show(ids, ids.indexOf(located));
    this.take({ rows: [], status });
    this.#renew();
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
    const { ids, position, wanted } = this.list;
    const answer = await ask("rows", { ids: wanted, in_view: ids.slice(position, position + 3) }).catch(report);
    this.#isRefreshing = false;
    if (answer) this.take(answer);
    if (answer && this.#isBehind) this.refresh();
  }

  /** The rows in sight stay until their new selves come, so that nothing blinks. */
  #renew() {
    const wanted = new Set(this.list.wanted);
    for (const id of this.rows.keys()) if (!wanted.has(id)) this.rows.delete(id);
    this.refresh();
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
    this.stage.draw(this.rows.get(current));
    if (position + 1 < ids.length && this.ahead?.id !== String(ids[position + 1])) {
      this.ahead = Object.assign(new Image(), { id: ids[position + 1], src: `photos/${ids[position + 1]}/large` });
    }
  }

  moveTo(position) {
    this.saveTyping();
    if (byId("stage").contains(document.activeElement)) this.list.focus();
    this.list.moveTo(position);
    this.draw();
  }

  pick(position) {
    this.moveTo(position);
    window.scrollTo(0, 0); // On a phone, the photo is above the list.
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

  async undo() {
    this.saveTyping();
    const answer = await ask("undo");
    if (answer.changed === 1) this.#goTo(answer.rows[0].id);
    this.finish(answer, answer.changed === 1 ? "Undone." : `Undone in ${counted(answer.changed, "caption")}.`);
  }

  /** After a step that may have changed many captions. */
  finish(answer, done) {
    this.take(answer);
    this.#renew();
    say(answer.refused ? `${done} ${counted(answer.refused, "caption")} left alone. ${answer.reason}` : done);
  }

  async #save({ id, name, caption: shown }, caption, accepted) {
    const seen = this.drafts.get(name) ? this.drafts.get(name).seen : shown;
    const isEdit = caption !== seen;
    this.drafts.set(name, isEdit ? { text: caption, seen, isSent: true } : null);
    const answer = await ask("save", { id, seen, caption, accepted }).catch((error) => ({ error }));
    const later = this.drafts.get(name);
    const now = answer.error ? seen : answer.rows[0].caption;
    if (answer.error || answer.refused) {
      const reason = answer.error instanceof Stopped ? "" : (answer.error?.message ?? answer.reason);
      const advice = "Save again to replace that, or discard yours.";
      const theirs = now === seen ? "" : ` It now reads:\n${now ?? "(nothing)"}\n${advice}`;
      if (later) this.drafts.set(name, { text: later.text, seen: now, held: `Not saved. ${reason}${theirs}` });
      this.#goTo(id);
      say(`Not saved. ${later ? "" : reason}`);
      if (answer.error instanceof Stopped) report(answer.error);
      return answer.error ? this.draw() : this.take(answer);
    }
    this.drafts.set(name, later && !later.isSent ? { ...later, seen: now } : null); // They may have typed on.
    this.take(answer);
    this.refresh();
    const reached = answer.reached ? ` Its wording is suggested for ${counted(answer.reached, "similar photo")}.` : "";
    const isAll = answer.status.accepted === answer.status.total ? " Every caption is accepted." : "";
    say(`${!accepted ? "Reopened" : isEdit ? "Saved" : "Accepted"}.${reached}${isAll}`);
  }

  /** Not while the person types another caption, whose letters would turn into commands. */
  #goTo(id) {
    if (this.list.ids.includes(id) && document.activeElement !== this.stage.box) this.moveTo(this.list.ids.indexOf(id));
  }
}

export function report(error) {
  if (error instanceof Stopped) setText(byId("alert"), error.message);
  else say(error.message);
}
