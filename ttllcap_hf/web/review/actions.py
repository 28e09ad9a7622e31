"""What the page can ask for. Photos go by their number in the folder, so a request never names a file."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from ...language.words import words_of
from ...library.names import Photo
from ...library.steps import Step
from ...support.errors import TTLLCapError
from .editing import Outcome
from .session import Review

Answer = dict[str, Any]
_MOST_ROWS, _MOST_IN_VIEW, _MOST_ALTERNATIVES, _MOST_TAGS = 200, 4, 5, 300
# Chinese, Japanese and Thai put no spaces between words, so their letters make no word longer.
_LETTER = r"[^\W_\u0e00-\u0e7f\u3040-\u9fff]"


class Actions:
    """Each public method is a route, and its arguments are the fields of the request."""

    def __init__(self, review: Review) -> None:
        self._review, self._editor, self._steps = review, review.editor, review.editor.history.steps
        self._numbers = {photo: number for number, photo in enumerate(review.photos)}
        self._accepted = {photo for photo in review.photos if self._editor.mark(photo).is_accepted}
        self._cancelled: set[str] = set()

    def order(self, words: str, tag: str, show: str, locate: str) -> Answer:
        """The photos that pass the filters, least sure first, and the number of the photo named `locate`."""
        review, has_words = self._review, word_filter(words)
        photos, unchecked = review.photos, review.unchecked(review.photos)
        if words.strip():
            photos = [each for each in photos if has_words(f"{self._editor.found[each].caption or ''}\n{each.name}")]
        if tag:
            photos = [photo for photo in photos if tag in review.tags(photo)]
        if show != "all":
            photos = [photo for photo in photos if (photo in unchecked) != (show == "accepted")]
        if show == "suggested":
            photos = list(review.learner.suggestions({photo: unchecked[photo] for photo in photos}))

        def rank(photo: Photo) -> float:
            if not unchecked.get(photo):
                return -1 if photo in unchecked else 3
            return 2 if (confidence := review.rating(photo).confidence) is None else confidence

        tags = Counter(tag for photo in review.photos for tag in review.tags(photo)).most_common(_MOST_TAGS)
        ids = [self._numbers[photo] for photo in sorted(photos, key=rank)]
        located = next((number for photo, number in self._numbers.items() if photo.name == locate), None)
        return {"ids": ids, "tags": tags, "located": located, "status": self._status()}

    def rows(self, ids: list, in_view: list) -> Answer:
        self._review.in_view = self._photos(in_view[:_MOST_IN_VIEW])
        photos = self._photos(ids[:_MOST_ROWS])
        self._editor.refresh(photos)
        self._count(photos)
        return {"rows": self._rows(photos), "status": self._status()}

    def save(self, id: int, seen: str | None, caption: str, accepted: bool) -> Answer:
        [photo], review = self._photos([id]), self._review
        answer = self._answer(self._editor.save(photo, seen, caption, accepted), [photo])
        return answer | {"reached": review.learner.reached_by(photo, review.unchecked(review.photos))}

    def replace(
        self,
        ids: list,
        find: str,
        new: str,
        whole_words: bool,
        match_case: bool,
        in_accepted: bool,
        preview: bool,
        start: int = 0,
        job: str = "",
    ) -> Answer:
        """A preview lists the changes from `start` on. `cancel` takes the name of a `job`."""
        editor, replacement, changes, spared = self._editor, Replacement(find, new, whole_words, match_case), {}, 0
        editor.tidy(new)
        for photo in self._photos(ids):
            before = editor.mark(photo)
            if before.caption and (text := replacement.apply(before.caption)) != before.caption:
                if before.is_accepted and not in_accepted:
                    spared += 1
                else:
                    changes[photo] = editor.change(photo, editor.tidy(text), before.is_accepted)
        if not preview:
            outcome = editor.apply("replacement", list(changes.values()), lambda: job in self._cancelled)
            return self._answer(outcome) | {"cancelled": outcome.is_cancelled}
        listed = [
            {"id": self._numbers[photo], "name": photo.name} | replacement.marked(change.before.caption or "")
            for photo, change in list(changes.items())[start : start + _MOST_ROWS]
        ]
        return {"count": len(changes), "spared": spared, "changes": listed}

    def cancel(self, job: str) -> Answer:
        """The one action that does not wait for its turn."""
        self._cancelled |= {job} - {""}
        return {}

    def undo(self) -> Answer:
        return self._reverse(self._steps.undoable, "undo")

    def redo(self) -> Answer:
        return self._reverse(self._steps.redoable, "redo")

    def _reverse(self, steps: dict[str, Step], verb: str) -> Answer:
        if (step := self._editor.last(steps)) is None:
            raise TTLLCapError(f"There is nothing to {verb}.")
        return self._answer(self._editor.reverse(step)) | {"step": _described(step)}

    def _photos(self, ids: list) -> list[Photo]:
        if not all(isinstance(id, int) and 0 <= id < len(self._review.photos) for id in ids):
            raise TTLLCapError("There is no such photo in this folder.")
        return [self._review.photos[id] for id in dict.fromkeys(ids)]

    def _count(self, photos: list[Photo]) -> None:
        self._accepted -= set(photos)
        self._accepted |= {photo for photo in photos if self._editor.mark(photo).is_accepted}

    def _answer(self, outcome: Outcome, shown: list[Photo] | None = None) -> Answer:
        self._review.learner.update(outcome.changed)
        ids = {self._editor.ids[photo] for photo in [*outcome.changed, *(shown or ())]}
        self._count([photo for photo, id in self._editor.ids.items() if id in ids])  # Copies are accepted along.
        counts = {"changed": len(outcome.changed), "refused": len(outcome.refused)}
        rows, reason = self._rows(shown or outcome.changed[:1]), next(iter(outcome.refused.values()), None)
        return counts | {"reason": reason, "rows": rows, "status": self._status()}

    def _rows(self, photos: list[Photo]) -> list[Answer]:
        review, rows = self._review, []
        suggestions = review.learner.suggestions(review.unchecked(photos))
        for photo in photos:
            mark, suggestion, others = self._editor.mark(photo), suggestions.get(photo), review.alternatives(photo)
            rating, cached, fault = review.rating(photo), review.cache.photos[photo], self._editor.found[photo].fault
            distinct = {tuple(words_of(text)): text for text in others or () if text}
            distinct.pop(tuple(words_of(mark.caption or "")), None)
            is_coming = others is None and review.model_state not in ("off", "failed")
            row = {"id": self._numbers[photo], "name": photo.name, "caption": mark.caption, "tags": review.tags(photo)}
            row |= {"accepted": mark.is_accepted, "corrected": mark.is_corrected, "confidence": rating.confidence}
            row["doubtful"] = rating.doubtful if rating.rated == mark.caption and not mark.is_accepted else []
            row["fault"] = fault and str(fault)
            row["alternatives"] = list(distinct.values())[:_MOST_ALTERNATIVES]
            row["waiting"] = is_coming and not cached.is_unreadable
            row["suggestion"] = suggestion and {"caption": suggestion.caption, "source": suggestion.source.name}
            rows.append(row)
        return rows

    def _status(self) -> Answer:
        review, editor, folder = self._review, self._editor, os.path.abspath(self._review.folder)
        return {
            "folder": os.path.basename(folder),
            "place": editor.place.label,
            "key": hashlib.sha256(os.fsencode(f"{folder}\0{editor.place.label}")).hexdigest()[:16],
            "total": len(review.photos),
            "accepted": len(self._accepted),
            "rated": sum(each.is_unreadable or each.tags is not None for each in review.cache.photos.values()),
            "model": review.model_state,
            "fault": review.model_fault or review.learner.fault,
            "undo": _described(editor.last(self._steps.undoable)),
            "redo": _described(editor.last(self._steps.redoable)),
        }


def _described(step: Step | None) -> Answer | None:
    return step and {"action": step.action, "count": len(step.changes), "name": step.changes[0].name}


def word_filter(typed: str) -> Callable[[str], bool]:
    """Passes a text in which each typed word begins a word."""
    patterns = [re.compile(rf"(?<!{_LETTER}){re.escape(word)}", re.IGNORECASE) for word in typed.split()]
    return lambda text: all(pattern.search(text) for pattern in patterns)


class Replacement:
    """What a person types is text, and never a pattern."""

    def __init__(self, find: str, new: str, whole_words: bool, match_case: bool) -> None:
        if not find:
            raise TTLLCapError("Type the words to find.")
        starts, ends = (whole_words and re.match(_LETTER, find[at]) for at in (0, -1))
        source = f"{f'(?<!{_LETTER})' if starts else ''}{re.escape(find)}{f'(?!{_LETTER})' if ends else ''}"
        if not new.strip() and starts and ends:  # A word that goes takes a space along, and a whole tag its comma.
            source = f"^{source}, |, {source}(?=,|$)| {source}|{source} ?"
        self._find, self._new, self._pattern = find, new, re.compile(source, 0 if match_case else re.IGNORECASE)

    def apply(self, caption: str) -> str:
        return self._pattern.sub(self._instead, caption)

    def marked(self, caption: str) -> Answer:
        """The caption before and after, with the spans that go and that come."""
        removed, added, shift = [], [], 0
        for match in self._pattern.finditer(caption):
            start, length = match.start() + shift, len(self._instead(match))
            removed.append(list(match.span()))
            added.append([start, start + length])
            shift += length - len(match[0])
        return {"before": caption, "after": self.apply(caption), "removed": removed, "added": added}

    def _instead(self, match: re.Match[str]) -> str:
        """A sentence keeps its capital."""
        is_capitalised = match[0][0].isupper() and self._find[0].islower()
        starts_sentence = re.search(r"(?:^|[.!?]\s+)$", match.string[max(match.start() - 4, 0) : match.start()])
        return self._new[:1].upper() + self._new[1:] if is_capitalised and starts_sentence else self._new
