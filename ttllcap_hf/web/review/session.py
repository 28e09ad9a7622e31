"""One review of a folder: its photos, their captions, and what is known about them."""

import threading
from collections.abc import Mapping
from pathlib import Path

from ...library.history import History
from ...library.personal_store import PersonalStore
from .details import Details, DetailsCache
from .editing import Editor
from .learning import Learner
from .places.base import Place


class Review:
    """The page's requests and the model's work take turns at it, by `lock`."""

    def __init__(
        self,
        folder: Path,
        paths: Mapping[str, str],
        place: Place,
        given: Mapping[str, Details],
        store: PersonalStore,
        model: str | None,
    ) -> None:
        self.folder, self.paths, self.names, self.given = folder, paths, list(paths), given
        self.lock = threading.Lock()
        history = History(folder)
        self.editor, self.cache = Editor(place, history, self.names), DetailsCache(folder, paths, model)
        self.editor.finish_interrupted()
        self.learner = Learner(store, history, self.cache)
        self.in_view: list[str] = []  # The open photo and the next ones, which the model does first.
        self.model_state = "idle" if model else "off"  # Or loading, working or failed.
        self.model_fault: str | None = None

    def confidence(self, name: str) -> float | None:
        """A details output knows best, as long as it describes the caption that is there."""
        given, cached = self.given.get(name), self.cache.photos[name]
        is_given = given and (cached.confidence is None or given.rated == self.editor.found[name].caption)
        return given.confidence if given and is_given else cached.confidence

    def tags(self, name: str) -> list[str]:
        tags = self.given[name].tags if name in self.given else self.cache.photos[name].tags
        return list(dict.fromkeys([*self.editor.found[name].keywords, *tags]))

    def alternatives(self, name: str) -> list[str] | None:
        return self.given.get(name, self.cache.photos[name]).alternatives

    def unchecked(self, names: list[str]) -> dict[str, str | None]:
        """The captions that are not accepted."""
        return {name: mark.caption for name in names if not (mark := self.editor.mark(name)).is_accepted}
