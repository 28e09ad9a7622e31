"""What the page can ask for. Photos go by their number in the folder, so a request never names a file."""

import hashlib
import os
from collections import Counter
from typing import Any

from ...corpora.captions import text_key
from ...library.history import Change
from ...support.errors import TTLLCapError
from .editing import Outcome
from .searching import Replacement, word_filter
from .session import Review

Answer = dict[str, Any]
_MOST_ROWS, _MOST_IN_VIEW, _MOST_ALTERNATIVES, _MOST_TAGS, _EXAMPLES = 200, 4, 5, 300, 3


class Actions:
    """Each public method is a route, and its arguments are the fields of the request."""

    def __init__(self, review: Review) -> None:
        self._review, self._editor = review, review.editor
        self._numbers = {name: number for number, name in enumerate(review.names)}

    def order(self, words: str, tag: str, show: str, locate: str) -> Answer:
        """The photos that pass the filters, least sure first, and the number of the photo named `locate`."""
        review, has_words = self._review, word_filter(words)
        names, unchecked = review.names, review.unchecked(review.names)
        if words.strip():
            names = [name for name in names if has_words(f"{self._editor.found[name].caption or ''}\n{name}")]
        if tag:
            names = [name for name in names if tag in review.tags(name)]
        if show != "all":
            names = [name for name in names if (name in unchecked) != (show == "accepted")]
        if show == "suggested":
            names = list(review.learner.suggestions({name: unchecked[name] for name in names}))

        def rank(name: str) -> float:
            if name not in unchecked or not unchecked[name]:
                return -1 if name in unchecked else 3
            return 2 if (confidence := review.confidence(name)) is None else confidence

        tags = Counter(tag for name in review.names for tag in review.tags(name)).most_common(_MOST_TAGS)
        ids = [self._numbers[name] for name in sorted(names, key=rank)]
        return {"ids": ids, "tags": tags, "located": self._numbers.get(locate), "status": self._status()}

    def rows(self, ids: list, in_view: list) -> Answer:
        self._review.in_view = self._names(in_view[:_MOST_IN_VIEW])
        names = self._names(ids[:_MOST_ROWS])
        self._editor.refresh(names)
        return {"rows": self._rows(names), "status": self._status()}

    def save(self, id: int, seen: str | None, caption: str, accepted: bool) -> Answer:
        [name], review = self._names([id]), self._review
        answer = self._answer(self._editor.save(name, seen, caption, accepted), [name])
        return answer | {"reached": review.learner.reached_by(name, review.unchecked(review.names))}

    def replace(
        self, ids: list, find: str, new: str, whole_words: bool, match_case: bool, in_accepted: bool, preview: bool
    ) -> Answer:
        self._editor.tidy(new)
        replaced, changes, spared = Replacement(find, new, whole_words, match_case).function(), [], 0
        for name in self._names(ids):
            before = self._editor.mark(name)
            if before.caption and (text := replaced(before.caption)) != before.caption:
                if before.is_accepted and not in_accepted:
                    spared += 1
                else:
                    changes.append(Change(name, before, before._replace(caption=self._editor.tidy(text))))
        if not preview:
            return self._answer(self._editor.apply("replacement", changes))
        examples = [[change.before.caption, change.after.caption] for change in changes[:_EXAMPLES]]
        return {"count": len(changes), "spared": spared, "examples": examples}

    def undo(self) -> Answer:
        return self._answer(self._editor.undo())

    def _names(self, ids: list) -> list[str]:
        if not all(isinstance(id, int) and 0 <= id < len(self._review.names) for id in ids):
            raise TTLLCapError("There is no such photo in this folder.")
        return [self._review.names[id] for id in dict.fromkeys(ids)]

    def _answer(self, outcome: Outcome, shown: list[str] | None = None) -> Answer:
        self._review.learner.update(outcome.changed)
        counts = {"changed": len(outcome.changed), "refused": len(outcome.refused)}
        rows, reason = self._rows(shown or outcome.changed[:1]), next(iter(outcome.refused.values()), None)
        return counts | {"reason": reason, "rows": rows, "status": self._status()}

    def _rows(self, names: list[str]) -> list[Answer]:
        review, rows = self._review, []
        suggestions = review.learner.suggestions(review.unchecked(names))
        for name in names:
            mark, suggestion, others = self._editor.mark(name), suggestions.get(name), review.alternatives(name)
            distinct = {text_key(text): text for text in others or () if text}
            distinct.pop(text_key(mark.caption or ""), None)
            is_coming = others is None and review.model_state not in ("off", "failed")
            row = {"id": self._numbers[name], "name": name, "caption": mark.caption, "tags": review.tags(name)}
            row |= {"accepted": mark.is_accepted, "corrected": mark.is_corrected, "confidence": review.confidence(name)}
            row["fault"] = self._editor.found[name].fault
            row["alternatives"] = list(distinct.values())[:_MOST_ALTERNATIVES]
            row["waiting"] = is_coming and not review.cache.photos[name].is_unreadable
            row["suggestion"] = suggestion and {"caption": suggestion.caption, "source": suggestion.source.name}
            rows.append(row)
        return rows

    def _status(self) -> Answer:
        review, editor, step = self._review, self._editor, self._editor.undoable()
        folder = os.path.abspath(review.folder)
        return {
            "folder": os.path.basename(folder),
            "place": editor.place.label,
            "key": hashlib.sha256(os.fsencode(f"{folder}\0{editor.place.label}")).hexdigest()[:16],
            "total": len(review.names),
            "accepted": sum(name in editor.found and editor.mark(name).is_accepted for name in editor.history.marks),
            "rated": sum(details.stamp is not None for details in review.cache.photos.values()),
            "model": review.model_state,
            "fault": review.model_fault or review.learner.fault,
            "undo": step and {"action": step.action, "count": len(step.changes)},
        }
