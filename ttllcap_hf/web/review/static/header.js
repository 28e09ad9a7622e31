// What the page says of the whole folder, and its filters.
import { byId, element, setText, stepName } from "./parts.js";

const figure = (count) => count.toLocaleString("en");

export const filters = () => ({ words: byId("words").value, tag: byId("tag").value, show: byId("show").value });

export function setFilters({ words, tag, show }) {
  byId("words").value = words;
  byId("show").value = show;
  drawTags([], tag);
}

export function drawTasks(tasks) {
  for (const [id, word] of [["undo", "Undo"], ["redo", "Redo"]]) {
    byId(id).ariaBusy = tasks.includes(id);
    setText(byId(id).firstChild, tasks.includes(id) ? `${word}ing…` : word);
  }
}

export function drawStatus({ folder, place, total, accepted, rated, model, fault, undo, redo }) {
  document.title = `${folder} – Review captions`;
  setText(byId("folder"), folder);
  setText(byId("place"), place);
  setText(byId("accepted"), `${figure(accepted)} of ${figure(total)} accepted`);
  Object.assign(byId("progress"), { max: total, value: accepted });
  Object.assign(byId("undo"), { disabled: !undo, title: undo ? `Undo the ${stepName(undo)}` : "" });
  Object.assign(byId("redo"), { disabled: !redo, title: redo ? `Redo the ${stepName(redo)}` : "" });
  const work = {
    loading: "Loading the model. You can start meanwhile.",
    working: rated < total ? `The model has looked at ${figure(rated)} of ${figure(total)} photos.` : "",
  };
  setText(byId("model"), work[model] ?? "");
  setText(byId("alert"), fault ?? "");
}

/** `tags` are the commonest, with their counts. The chosen one stays, however rare. */
export function drawTags(tags, chosen = byId("tag").value) {
  const options = tags.map(([tag, count]) => element("option", { value: tag }, `${tag} (${figure(count)})`));
  if (chosen && !tags.some(([tag]) => tag === chosen)) options.push(element("option", { value: chosen }, chosen));
  byId("tag").replaceChildren(byId("tag").options[0], ...options);
  byId("tag").value = chosen;
}
