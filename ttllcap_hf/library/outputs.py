"""Where a run's captions go, and which of those that are there already stay."""

import io
import json
import os
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from ..records import Caption
from ..support.errors import LOGGER, FileError, TTLLCapError, some
from ..support.files import DiskError, refuse_existing, refuse_unwritable, staged
from .gallery import Gallery
from .history import EDIT, FOUND, MODEL, REVIEW, Entry, History, HistoryLog
from .names import Photo, one_line
from .place import Found, Held, Place, open_place, rewrite, settle
from .sidecars import Sidecars
from .tables import JsonLines, Row, Table, format_of
from .upgrade import open_history

METADATA_NAMES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")


class Output(ABC):
    """Only the main process calls its methods, so making one must touch no file."""

    history: History
    label = ""  # As the history calls the place.
    needs_details = False  # The tags, and the confidence.
    takes_raw = True

    def __init__(self, flags: Mapping[str, Any]) -> None:
        """`flags` are those that decide the captions, and `overwrite`: a stopped run continues only with the same."""
        self.flags = {name: value for name, value in flags.items() if value is not None and value is not False}
        self.overwrite, self._model = bool(flags.get("overwrite")), _model_in_words(flags)
        self.skipped = 0  # Photos that it has no place for.
        self.sharing = 0  # Photos that get the caption of another.
        self.unsure: dict[Photo, float | None] = {}  # Those that are left uncaptioned, and their confidence.

    @abstractmethod
    def pending(self, photos: list[Photo]) -> list[Photo]:
        """The photos that the model must see. An output that cannot be written is refused here, before the work."""

    @abstractmethod
    def add(self, entries: Mapping[Photo, Entry]) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...

    def entry(self, caption: Caption) -> Entry:
        if caption.is_unsure:
            return Entry(None, MODEL, None, caption.confidence, self._model)
        details = caption.details() if self.flags.get("details") else None
        return Entry(caption.text, MODEL, caption.tags, caption.confidence, self._model, details)

    def has_stopped_work(self) -> bool:
        return hasattr(self, "history") and self.history.has_made(self.label)

    def skip(self, message: object) -> None:
        LOGGER.warning(message)
        self.skipped += 1

    def _choose(self, place: Place, photo: Photo, present: Entry | None, made: Entry | None) -> Entry | None:
        """The caption that the photo is to have: the `present` one, a person's, or the one that this run has `made`."""
        replaces = self.overwrite and not self.history.was_edited_in_run(self.label, photo)
        words = next(filter(None, (self.history.words(each, self.label) for each in place.sharing(photo))), None)
        if words:
            is_same = present and one_line(present.text) == one_line(words)
            if place.has_keywords and (known := self.history.entry(self.history.ids[photo], words)):
                replaces = replaces and known.by != MODEL  # To accept a caption is not to give up a description.
            stays = present and (is_same or present.by == EDIT or present.by == FOUND and not replaces)
            return present if stays else Entry(words, REVIEW)
        is_undone = present and present.text and present.by == REVIEW and self.history.marks(photo)
        if present is None or is_undone:
            return made
        # A description in a photo manager's sidecar is its owner's, unless the model is known to have written it.
        return made if replaces and (present.by == MODEL or not place.has_keywords) else present

    def _is_chosen(self, photo: Photo, entry: Entry | None) -> bool:
        """Whether the photo needs no more of the model. It notes one that the model was too unsure of."""
        if entry and entry.text is None:
            self.unsure[photo] = entry.confidence
        return entry is not None

    def _set_aside(self, replaced: Iterable[tuple[Photo, Entry | None, Entry | None]]) -> None:
        """For each photo, its present entry and the one that takes its place."""
        self.history.set_aside(
            [
                (photo.name, old.text)
                for photo, old, new in replaced
                if old and old.text and old.by in (FOUND, EDIT) and one_line(old.text) != one_line(new and new.text)
            ]
        )


class Stdout(Output):
    def __init__(self, kind: type[Table] | type[Gallery], flags: Mapping[str, Any]) -> None:
        super().__init__(flags)
        self.kind, self.needs_details = kind, kind.needs_details
        self._opening, self._separator = kind.opening, ""

    def pending(self, photos: list[Photo]) -> list[Photo]:
        if isinstance(sys.stdout, io.TextIOWrapper):  # Redirected on Windows, it could not spell most names.
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        self.history, path = open_history(photos, None), Path("stdout")
        self._format = self.kind(path) if issubclass(self.kind, Table) else Gallery(path, self.history)
        self._format.open(photos)
        self.history.identify(photos if self.history.steps else ())
        return photos

    def add(self, entries: Mapping[Photo, Entry]) -> None:
        words = {photo: Entry(text, REVIEW) for photo in entries if (text := self.history.words(photo))}
        chosen = [(photo, entry) for photo, entry in {**entries, **words}.items() if self._is_chosen(photo, entry)]
        for row in self._format.rows(chosen):
            tqdm.write(self._opening + self._separator + row, sys.stdout, end="")
            self._opening, self._separator = "", self.kind.separator

    def finish(self) -> None:
        sys.stdout.write(self._opening + self.kind.closing)


class BesidePhotos(Output):
    """Sidecars are written as the run goes."""

    def __init__(self, place: Sidecars, paths: Sequence[str], flags: Mapping[str, Any]) -> None:
        super().__init__(flags)
        self.place, self.label, self.needs_details = place, place.label, place.has_keywords
        self._paths, self._described = paths, 0

    def pending(self, photos: list[Photo]) -> list[Photo]:
        named = dict.fromkeys(path if path.is_dir() else path.parent for path in map(Path, self._paths))
        folders = [Path(folder) for folder in {os.path.dirname(photo.path) for photo in photos}]
        holding = {*folders, *(parent for folder in folders for parent in folder.parents)}
        usable = [folder for folder in named if folder in holding and os.access(folder, os.W_OK)]
        log, *apart = map(HistoryLog.of_folder, usable or list(named)[:1])
        self.history = open_history(photos, log, apart=apart)
        held = settle(self.place, self.history, open_place(self.place, self.history, photos))
        self.place.warn()
        if sharing := len(photos) - len(held):
            LOGGER.info(f"RAW files that share a sidecar with the photo of the same name: {sharing:,}.")
        self.sharing = sharing
        self.history.start_run(self.label, self.flags)
        pending, ready = [], {}
        for photo, (present, _, found) in held.items():
            made = self.history.made(self.label, photo)
            chosen = self._choose(self.place, photo, present, made)
            if found.fault and present is None:
                self._refuse(photo, found.fault)
            elif not self._is_chosen(photo, chosen) or self._lacks_keywords(held[photo]) and not made:
                pending.append(photo)
            elif chosen and chosen.text and one_line(chosen.text) != one_line(present and present.text):
                ready[photo] = made or chosen
        if pending:
            refuse_unwritable(log.path)
        self.add(ready)
        return pending

    def add(self, entries: Mapping[Photo, Entry]) -> None:
        # A person may have been at work on these photos, their sidecars or their review while the model was.
        photos = [photo for photo in entries if os.path.exists(photo.path)]
        self.history.follow(photos)
        self.history.identify(photos)
        held, chosen = settle(self.place, self.history, photos), {}
        for photo, (present, _, found) in held.items():
            if found.fault and present is None:
                self._refuse(photo, found.fault)
            elif self._is_chosen(photo, entry := self._with_own(photo, present, entries[photo])) and entry:
                chosen[photo] = entry
        self.history.note(self.label, chosen, is_made=True)
        self._set_aside((photo, held[photo].entry, entry) for photo, entry in chosen.items() if entry.text)
        if chosen:
            self.history.save()
        for photo, entry in chosen.items():
            present = held[photo].entry
            if entry.text is not None and (entry.tags is not None or entry.text != (present and present.text)):
                self._write(photo, entry)

    def finish(self) -> None:
        self.history.end_run(self.label)
        if self._described:
            LOGGER.info(f"Photos that keep the description that they had, and got only keywords: {self._described:,}.")

    def _lacks_keywords(self, held: Held) -> bool:
        return self.place.has_keywords and (self.overwrite or not held.found.has_tags)

    def _with_own(self, photo: Photo, present: Entry | None, made: Entry) -> Entry | None:
        """What `_choose` gives, unless the photo has a description of its own; with the model's keywords."""
        if present is None and (shown := self.place.shown([photo])[photo].caption):
            present = Entry(shown, FOUND)
        entry = self._choose(self.place, photo, present, made) or made
        if not self.place.has_keywords:
            return entry._replace(
                text=entry.text if entry is present else entry.text and one_line(entry.text), tags=None
            )
        self._described += entry is not made and entry.by == FOUND and made.tags is not None
        return entry._replace(tags=made.tags)

    def _write(self, photo: Photo, entry: Entry) -> None:
        try:
            refuse_existing(self.place.file_of(photo), overwrite=True)
            self.place.write({photo: entry})
        except DiskError:  # Every later sidecar would fail too.
            raise
        except (FileError, OSError) as error:
            self._refuse(photo, error)

    def _refuse(self, photo: Photo, error: FileError | OSError) -> None:
        cause = error.reason if isinstance(error, FileError) else error.strerror
        self.skip(f"{photo.path} can't have its sidecar {self.place.file_of(photo).name} ({cause}).")


class _File(Output):
    """It changes once, when the run ends. Until then the captions are in its log."""

    def __init__(self, path: Path, flags: Mapping[str, Any]) -> None:
        super().__init__(flags)
        self.path, self.label = path, path.name

    def add(self, entries: Mapping[Photo, Entry]) -> None:
        self.history.identify(list(entries))
        self.history.note(self.label, entries, is_made=True)
        self.path.resolve().parent.mkdir(parents=True, exist_ok=True)
        self.history.save()

    def _open_history(self, photos: list[Photo]) -> None:
        refuse_existing(self.path, overwrite=True)
        log, flags = HistoryLog.of_output(self.path), json.loads(json.dumps(self.flags))
        self.photos, self.history = photos, open_history(photos, log, self.path)
        earlier = self.history.stopped_flags(self.label) if self.history.has_made(self.label) else None
        if earlier is not None and earlier != flags and not self.overwrite:
            changed = sorted(f"--{name}" for name in earlier | flags if earlier.get(name) != flags.get(name))
            raise TTLLCapError(
                f"{log.path} is from a stopped run that differs in {some(changed)}; "
                "repeat that command to continue it, or delete the file."
            )

    def _cannot_continue(self, name: str, error: FileError) -> TTLLCapError:
        return TTLLCapError(
            f"{self.path} already exists and can't be continued as {name} ({error.reason}); "
            "give the --format that wrote it, choose another name or pass --overwrite."
        )


class TableFile(_File):
    def __init__(self, kind: type[Table], path: Path, folder: Path | None, flags: Mapping[str, Any]) -> None:
        super().__init__(path, flags)
        self.kind, self.needs_details, self._folder = kind, kind.needs_details, folder

    def pending(self, photos: list[Photo]) -> list[Photo]:
        self._open_history(photos)
        held = self._settle()
        if not self.overwrite and (others := list(self.table.other_rows())):
            warnings.warn(f"{self.path} also has rows for other photos, which are kept: {some(others)}.", stacklevel=1)
        self.history.start_run(self.label, self.flags)
        return [photo for photo, entry in self._chosen(held).items() if not self._is_chosen(photo, entry)]

    def finish(self) -> None:
        self.history.follow(self.photos)  # A person may have been at work during a long run.
        held = self._settle()
        self.unsure.clear()
        chosen = {photo: entry for photo, entry in self._chosen(held).items() if self._is_chosen(photo, entry)}
        new = {
            photo: entry
            for photo, entry in chosen.items()
            if entry and entry.text is not None and (self.overwrite or entry is not held[photo].entry)
        }
        if new:
            self.path.resolve().parent.mkdir(parents=True, exist_ok=True)
            self.history.note(self.label, {photo: entry._replace(details=None) for photo, entry in new.items()})
            replaced = held if self.overwrite else new
            self._set_aside((photo, held[photo].entry, new.get(photo)) for photo in replaced)
            self._set_rows_aside(self.table.spare_rows(self.photos) if self.overwrite else [])
            self._write(new, held)
        elif self.unsure and (self.overwrite or not self.path.exists()):
            LOGGER.warning(f"{self.path} is not written, as no photo got a caption.")
        self.history.end_run(self.label, keeps=self.history.noted(self.label))

    def _chosen(self, held: Mapping[Photo, Held]) -> dict[Photo, Entry | None]:
        return {
            photo: self._choose(self.table, photo, each.entry, self.history.made(self.label, photo))
            for photo, each in held.items()
        }

    def _settle(self) -> dict[Photo, Held]:
        try:
            kind = format_of(self.path) if self.overwrite and self.path.exists() else self.kind
            self.table = kind(self.path, self._folder)
            names = open_place(self.table, self.history, self.photos)
            if not self.overwrite:
                self._refuse_namesakes()
            return settle(self.table, self.history, names)
        except FileError as error:
            if not self.overwrite:
                raise self._cannot_continue(self.kind.name, error) from None
            self.history.identify(self.photos)
            if self.history.steps.has_place(self.label):
                fault = f"may hold edits of accepted captions, but can't be read ({error.reason})"
                raise FileError(self.path, fault, "mend it, or delete it to write it anew") from None
            self.table = self.kind(self.path)
            self.table.open(self.photos)
            return dict.fromkeys(self.photos, Held(None, None, Found()))

    def _refuse_namesakes(self) -> None:
        history = self.history
        for photo, found in self.table.read(self.photos).items():
            note = history.named(self.label, photo.name, found.caption)
            is_elsewhere = note and note.file != history.identities.file_of(photo) and os.path.exists(note.file)
            if note and is_elsewhere and not history.entry(history.ids[photo], found.caption or ""):
                raise TTLLCapError(
                    f"The row for {photo.name} in {self.path} describes {note.file}, in another folder; "
                    "choose another --output, or name both folders and pass --overwrite."
                )

    def _set_rows_aside(self, rows: Iterable[Row]) -> None:
        """Those that hold more than the model wrote."""
        lost = []
        for row in rows:
            name = row.name or ""
            note = self.history.named(self.label, name, row.caption)
            if row.has_more and not self.needs_details:
                lost.append((name, row.text))
            elif row.caption and not (note and note.entry.by == MODEL):
                lost.append((name, row.caption))
        self.history.set_aside(lost)

    def _write(self, entries: Mapping[Photo, Entry], held: Mapping[Photo, Held]) -> None:
        rewritten = held if self.overwrite else entries
        rows = [(photo.name, held[photo].found.row) for photo in rewritten if held[photo].found.row]
        if not self.overwrite:
            self.history.set_aside([(name, row) for name, row in rows if self.table.displaces(row)])
            self.table.write(entries)
            return
        table = self.kind(self.path, self._folder)
        table.open(self.photos)
        try:
            table.load()
        except FileError:
            # It is in another format, so its other columns can only be set aside.
            self.history.set_aside(rows)
            self._write_anew(entries)
        else:
            self.history.set_aside([(name, row) for name, row in rows if table.displaces(row)])
            table.replace({photo: entries.get(photo, Entry(None)) for photo in self.photos})

    def _write_anew(self, entries: Mapping[Photo, Entry]) -> None:
        table = self.kind(self.path)
        table.open(self.photos)
        text = table.opening + table.separator.join(table.rows(entries.items())) + table.closing
        rewrite(self.path, text.encode(errors="backslashreplace"))


class Metadata(TableFile):
    """A folder's metadata.jsonl, as the `imagefolder` loader of `datasets` reads it."""

    takes_raw = False

    def __init__(self, folder: Path, flags: Mapping[str, Any]) -> None:
        super().__init__(JsonLines, folder / "metadata.jsonl", None, flags)

    def pending(self, photos: list[Photo]) -> list[Photo]:
        for folder in sorted({self.path.parent, *map(Path, {os.path.dirname(photo.path) for photo in photos})}):
            for other in (folder / name for name in METADATA_NAMES):
                if other != self.path and other.exists():
                    raise TTLLCapError(
                        f"{other} exists, and imagefolder would read it as well as {self.path}; "
                        "move it away, or choose another --format."
                    )
        # It takes a backslash, as in an escaped byte, for a folder's end, and one such row fails the data set.
        for photo in (photo for photo in photos if "\\" in photo.name):
            self.skip(f"{photo.path} has a name that imagefolder can't open; rename it.")
        return super().pending([photo for photo in photos if "\\" not in photo.name])

    def _settle(self) -> dict[Photo, Held]:
        """The row of a photo that has gone would fail the data set too."""
        held = super()._settle()
        seen = {photo.name for photo in self.history.noted(self.label)}
        rows = self.table.other_rows()
        if gone := {name: rows[name] for name in rows if name in seen and not (self.path.parent / name).exists()}:
            self._set_rows_aside(gone.values())
            self.table.remove(gone)
            LOGGER.info(f"Rows of photos that have gone, and are removed: {len(gone):,}.")
        return held


class GalleryFile(_File):
    """Each run writes it anew. The model's captions come from its log, for as long as the page is there."""

    needs_details = True

    def pending(self, photos: list[Photo]) -> list[Photo]:
        self._open_history(photos)
        self.gallery, self._reuses = Gallery(self.path, self.history), self.path.exists() and not self.overwrite
        self._typed()
        self.gallery.open(photos)
        self.history.start_run(self.label, self.flags)
        return [photo for photo in photos if self.gallery.needs_model(photo) and not self._models(photo)]

    def finish(self) -> None:
        self.history.follow(self.photos)
        self.gallery.open(self.photos)
        self.unsure.clear()
        entries = {photo: self._models(photo) for photo in self.photos}
        shown = [photo for photo in self.photos if entries[photo] or self.gallery.has_own(photo)]
        self.history.note(self.label, {photo: entry for photo, entry in entries.items() if entry})
        self.path.resolve().parent.mkdir(parents=True, exist_ok=True)
        self.history.set_aside(self._typed())
        with staged(self.path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            file.write(Gallery.opening)
            file.writelines(self.gallery.rows([(photo, entries[photo] or Entry(None)) for photo in shown]))
            file.write(Gallery.closing)
        without_model = [photo for photo, entry in entries.items() if not (entry and entry.text)]
        self.history.end_run(self.label, keeps=self.photos, drops=without_model)

    def _models(self, photo: Photo) -> Entry | None:
        note = self.history.last_of(self.label, self.history.ids[photo]) if self._reuses else None
        # One that took its wording from corrections may have outlived them.
        is_current = note and note.entry.model == self._model and not self.flags.get("corrections")
        entry = self.history.made(self.label, photo) or (note.entry if note and is_current else None)
        if not self.gallery.has_own(photo):
            self._is_chosen(photo, entry)
        return entry

    def _typed(self) -> list[tuple[str, str]]:
        try:
            return self.gallery.read_earlier() if self.path.exists() and self.path.stat().st_size else []
        except FileError as error:
            if self.overwrite:
                return []
            raise self._cannot_continue(Gallery.name, error) from None


def _model_in_words(flags: Mapping[str, Any]) -> str:
    """For a page that may be sent to others, so a path loses its folders. A Hub id is whole."""

    def public(name: str) -> str:
        return (Path(name).resolve().name if os.path.exists(name) else name).encode(errors="backslashreplace").decode()

    model, *stores = (flags.get(name) for name in ("model", "datastore", "add_captions"))
    named = " and ".join([*map(public, filter(None, stores)), *["corrections"] * bool(flags.get("corrections"))])
    return (f"the model {public(model)}" if model else "the starter model") + (named and f" with {named}")
