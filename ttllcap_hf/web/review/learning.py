"""Keeping the personal store in step with the history, and suggesting its wording."""

from collections.abc import Iterable, Mapping

import numpy as np

from ...library.history import History
from ...library.personal_store import Correction, PersonalStore
from ...stages.correct import Suggester, Suggestion, suggest
from ...support.errors import TTLLCapError
from ...support.processes import batched
from .details import DetailsCache


class Learner:
    def __init__(self, store: PersonalStore, history: History, cache: DetailsCache) -> None:
        self.store, self._history, self._cache = store, history, cache
        self._suggester: Suggester | None = None
        self.fault: str | None = None
        self.update(history.marks)

    def update(self, names: Iterable[str]) -> None:
        """A correction joins the store once its photo has a vector, and leaves it when it is undone."""
        new, gone = {}, []
        for name in names:
            mark, details, key = self._history.marks.get(name), self._cache.photos.get(name), self._key(name)
            stored = self.store.corrections.get(key)
            if stored and (mark is None or not mark.is_corrected or mark.caption != stored.caption):
                gone.append(key)
            elif stored:
                continue
            if mark and mark.is_corrected and details and details.vector is not None:
                new[key] = Correction(name, mark.caption or "", mark.original or "", details.tags, details.vector)
        try:
            self.store.remove(gone)
            if self._cache.encoder:
                self.store.check_encoder(self._cache.encoder)
                if new:
                    self.store.add(new, self._cache.encoder)
            self.fault = None
        except TTLLCapError as error:
            self.fault = str(error)
        except OSError as error:
            self.fault = f"{self.store.path} can't be written ({error.strerror}), so corrections are not learnt."
        if new or gone:
            self._suggester = None

    def suggestions(self, captions: Mapping[str, str | None]) -> dict[str, Suggestion]:
        self._suggester = self._suggester or Suggester(self.store.corrections.values())
        return self._suggest(self._suggester, captions) if self.store.corrections else {}

    def reached_by(self, name: str, captions: Mapping[str, str | None]) -> int:
        """How many of `captions` this photo's correction alone would change."""
        correction = self.store.corrections.get(self._key(name))
        return len(self._suggest(Suggester([correction]), captions)) if correction else 0

    def _suggest(self, suggester: Suggester, captions: Mapping[str, str | None]) -> dict[str, Suggestion]:
        photos, found = self._cache.photos, {}
        seen = [] if self.fault else [name for name in captions if photos[name].vector is not None]
        for names in batched(seen, 1024):
            for name, near in zip(
                names, suggester.near(np.array([photos[name].vector for name in names])), strict=True
            ):
                if near and (suggestion := suggest(captions[name] or "", photos[name].tags, near)):
                    found[name] = suggestion
        return found

    def _key(self, name: str) -> str:
        return f"{self._history.id}/{name}"
