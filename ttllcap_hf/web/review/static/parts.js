// What the other modules share. Text reaches the page through `textContent` alone, so it stays text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves equal text alone, or a screen reader would say it again. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A badge's words and its class. */
export function standing(row) {
  if (row.fault) return ["Can't be edited", "bad"];
  if (row.accepted) return [row.corrected ? "✓ Corrected" : "✓ Accepted", "good"];
  if (!row.caption) return ["No caption", "bad"];
  if (row.confidence === null) return ["To check", ""];
  if (row.confidence < 0.5) return ["Unsure", "bad"];
  return row.confidence < 0.75 ? ["Fairly sure", "doubt"] : ["Sure", ""];
}

let silence;

export function say(text) {
  byId("said").textContent = text;
  clearTimeout(silence);
  silence = setTimeout(() => (byId("said").textContent = ""), 2000 + 60 * text.length);
}

const STOPPED =
  "The review has stopped, or was started anew. Run ttllcap review and open the address that it prints. " +
  "Your saved edits are safe, and what you were typing is kept.";
let queue = Promise.resolve();

export class Stopped extends Error {}

/** One request at a time, so that an older answer never follows a newer one. */
export function ask(action, fields = {}) {
  const answer = queue.then(async () => {
    const request = { method: "POST", body: JSON.stringify(fields) };
    const response = await fetch(`actions/${action}`, request).catch(() => null);
    if (!response || response.status === 404) throw new Stopped(STOPPED);
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  });
  queue = answer.catch(() => {});
  return answer;
}
