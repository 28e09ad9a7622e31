"""One review of a folder: its photos, the place that holds their captions, and what is known about them."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ...library.history import HistoryLog
from ...library.log import STATE_FOLDER
from ...library.names import Photo
from ...library.personal_store import PersonalStore
from ...library.place import Found, Place, open_place, settle, sort_out
from ...library.run import search
from ...library.sidecars import TextSidecars, XmpSidecars
from ...library.tables import Table, format_of
from ...library.upgrade import open_history
from ...photos.search import PhotoFilter
from ...support.errors import LOGGER, FileError, TTLLCapError
from ...support.files import refuse_unwritable
from .details import Details, DetailsCache, Learner, given_details
from .editing import Editor


class Review:
    """The page's requests and the model's work take turns at it, by `lock`."""

    def __init__(
        self, folder: Path, editor: Editor, given: Mapping[Photo, Details], store: PersonalStore, model: str | None
    ) -> None:
        self.folder, self.editor, self.photos, self._given = folder, editor, list(editor.found), given
        self.lock = threading.Lock()
        self.cache = DetailsCache(folder, self.photos, model)
        self.learner = Learner(store, editor.history, self.cache)
        self.in_view: list[Photo] = []  # The open photo and the next ones, which the model does first.
        self.model_state = "idle" if model else "off"  # Or loading, working or failed.
        self.model_fault: str | None = None

    def rating(self, photo: Photo) -> Details:
        """A details output knows best, as long as it describes the caption that is there."""
        given, cached = self._given.get(photo), self.cache.photos[photo]
        is_given = given and (cached.confidence is None or given.rated == self.editor.found[photo].caption)
        return given if given and is_given else cached

    def tags(self, photo: Photo) -> list[str]:
        tags = self._given.get(photo, self.cache.photos[photo]).tags
        return list(dict.fromkeys([*self.editor.found[photo].keywords, *(tags or ())]))

    def alternatives(self, photo: Photo) -> list[str] | None:
        return self._given.get(photo, self.cache.photos[photo]).alternatives

    def unchecked(self, photos: Iterable[Photo]) -> dict[Photo, str | None]:
        """The captions that are not accepted."""
        return {photo: mark.caption for photo in photos if not (mark := self.editor.mark(photo)).is_accepted}


@contextmanager
def open_review(
    folder: Path,
    *,
    format: str | None = None,
    lightroom: bool = False,
    captions: Path | None = None,
    details: Path | None = None,
    corrections: Path | None = None,
    exclude: Sequence[str] = (),
    model: str | None = None,
) -> Iterator[Review]:
    """`model` is any text that tells the model and its settings from others, or None to do without one."""
    if folder.is_file():
        raise FileError(folder, "is not a folder", "name the folder of photos, and a file of captions with --captions")
    photos = search([os.fspath(folder)], LOGGER.warning, PhotoFilter(exclude))
    place = _choose_place(folder, photos, format, captions, lightroom)
    detailed = details and _table(details, folder)
    store = PersonalStore(corrections or folder)
    with _only_review_of(folder):
        refuse_unwritable(store.path)
        store.path.parent.mkdir(parents=True, exist_ok=True)
        history = open_history(photos, HistoryLog.of_folder(folder), place.path if isinstance(place, Table) else None)
        held = settle(place, history, open_place(place, history, photos))
        if isinstance(place, Table) and not any(each.found != Found() for each in held.values()):
            for example in list(place.other_rows())[:1]:
                fault = f"names no photo of {folder}, but {example!r}"
                raise FileError(place.path, fault, "name the folder that was captioned")
        history.save()
        history.report()
        given = _details_in(detailed, photos) if detailed else given_details({p: e.found for p, e in held.items()})
        yield Review(folder, Editor(place, history, list(held)), given, store, model)


def _details_in(table: Table, photos: list[Photo]) -> dict[Photo, Details]:
    """Only those of rows that still stand under their photo's name."""
    history = open_history(photos, None, table.path)
    held = sort_out(table, history, open_place(table, history, photos))
    if not given_details({photo: each.found for photo, each in held.items()}):
        raise FileError(table.path, "holds no details", "write it with `ttllcap caption --details`")
    return given_details({photo: each.found for photo, each in held.items() if each.source == photo})


def _choose_place(folder: Path, photos: list[Photo], kind: str | None, file: Path | None, lightroom: bool) -> Place:
    if file is not None and kind is not None:
        raise TTLLCapError("Pass either --captions or --format; a file's format is told by its content.")
    kind = kind or ("metadata" if file else "xmp" if lightroom else _only_kind(folder, photos))
    if kind == "metadata":
        return _table(file or folder / "metadata.jsonl", folder)
    if kind == "txt":
        return TextSidecars()
    # A photo without a sidecar gets the form of name that is commoner here.
    whole = sum(os.path.exists(f"{photo.path}.xmp") for photo in photos)
    short = sum(os.path.exists(f"{os.path.splitext(photo.path)[0]}.xmp") for photo in photos)
    return XmpSidecars(lightroom, prefers_short=short > whole)


def _table(file: Path, folder: Path) -> Table:
    if not file.is_file():
        raise FileError(file, "is not a file" if file.exists() else "does not exist", "check the path")
    return format_of(file)(file, folder)


def _only_kind(folder: Path, photos: list[Photo]) -> str:
    """A photo manager's own sidecars, which describe nothing, do not count."""
    text, xmp = TextSidecars(), XmpSidecars()
    described = xmp.open(photos)
    present = {
        "txt": any(text.file_of(photo).exists() for photo in text.open(photos)),
        "xmp": any(xmp.read([photo])[photo].caption for photo in described),
        "metadata": (folder / "metadata.jsonl").exists(),
    }
    kinds = [kind for kind, is_present in present.items() if is_present]
    if len(kinds) > 1:
        flags = " or ".join(f"--format {kind}" for kind in kinds)
        raise TTLLCapError(f"{folder} has captions in several forms; choose one with {flags}.")
    if not kinds and any(xmp.shown([photo])[photo].caption for photo in described):
        return "xmp"  # Photos hold descriptions themselves.
    if not kinds:
        raise TTLLCapError(
            f"{folder} has no captions beside its photos; write them with `ttllcap caption --format txt` or "
            "`--format xmp`, or name an output file with --captions."
        )
    return kinds[0]


@contextmanager
def _only_review_of(folder: Path) -> Iterator[None]:
    """Two would each keep their own idea of what is accepted. The system frees the lock after a kill."""
    try:
        (folder / STATE_FOLDER).mkdir(exist_ok=True)
        lock = FileLock(folder / STATE_FOLDER / "lock").acquire(timeout=0)
    except Timeout:
        raise TTLLCapError(f"{folder} is already open in another review; use that one's page, or stop it.") from None
    except OSError as error:
        raise TTLLCapError(f"{folder} can't be written to ({error.strerror}), so no edit could be kept.") from None
    with lock:
        yield
