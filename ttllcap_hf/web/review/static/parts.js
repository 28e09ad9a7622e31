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

export const stepName = ({ action, count, name }) =>
  count === 1 ? `${action} of ${name}` : `${action} in ${counted(count, "caption")}`;

/** `text` as nodes, with each of `spans` in a `tag`. Spans count characters as Python does, an emoji as one. */
export function marked(text, spans, tag = "mark") {
  const [characters, nodes] = [[...text], []];
  let done = 0;
  for (const [start, end] of spans.toSorted(([one], [other]) => one - other)) {
    if (end <= done) continue;
    const inside = characters.slice(Math.max(start, done), end).join("");
    nodes.push(characters.slice(done, start).join(""), element(tag, {}, inside));
    done = end;
  }
  return [...nodes, characters.slice(done).join("")];
}

/** Where room is short the folders give way, and the file's name stays. */
export function setPath(target, path) {
  if (target.title === path) return;
  const cut = Math.max(path.lastIndexOf("/"), 0);
  target.title = path;
  const part = (className, text) => element("span", { className, dir: "auto" }, text);
  target.replaceChildren(part("folders", path.slice(0, cut)), part("file", path.slice(cut)));
}

/** A badge's words and its class. */
export function badgeOf(row) {
  if (row.fault) return ["Can't be edited", "bad"];
  if (!row.caption) return ["No caption", "bad"];
  if (row.accepted) return [row.corrected ? "✓ Corrected" : "✓ Accepted", "good"];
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

export async function askAtOnce(action, fields = {}) {
  const request = { method: "POST", body: JSON.stringify(fields) };
  const response = await fetch(`actions/${action}`, request).catch(() => null);
  if (!response || response.status === 404) throw new Stopped(STOPPED);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** One request at a time, so that an older answer never follows a newer one. */
export function ask(action, fields) {
  const answer = queue.then(() => askAtOnce(action, fields));
  queue = answer.catch(() => {});
  return answer;
}
