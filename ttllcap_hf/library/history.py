"""What is known of a library's captions: who wrote each, for which photo, and how far a run has come."""

import heapq
import json
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

from ..support.errors import LOGGER
from ..support.files import writing
from .identity import Identities
from .log import STATE_FOLDER, Log, Record
from .names import Photo, one_line
from .steps import Change, Mark, Step, Steps

VERSION = 2
HISTORY_FILE = Path(STATE_FOLDER, "history.jsonl")
# Who wrote a caption: the model; a person in the review; one who edited that afterwards; or anybody else.
MODEL, REVIEW, EDIT, FOUND = "model", "review", "edit", "found"


class Entry(NamedTuple):
    """A caption, with what is known of it."""

    text: str | None  # None for no caption, as when the model is too unsure.
    by: str = MODEL
    tags: Sequence[str] | None = None
    confidence: float | None = None
    model: str | None = None  # In words.
    details: dict[str, Any] | None = None  # A row of `--details`.


class Note(NamedTuple):
    """That a place has a caption for a photo, or is about to."""

    photo: str  # Its id.
    file: str
    name: str
    entry: Entry


class HistoryLog(Log):
    """It lies in a folder's `.ttllcap` or beside an output, and gives paths from there, so that both can move."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "history", VERSION)
        self.folder = path.parent.parent if path.parent.name == STATE_FOLDER else path.parent
        self.unsaved: list[Record] | None = None  # Stands for the file's records, where that can't be upgraded.

    @classmethod
    def of_folder(cls, folder: Path) -> "HistoryLog":
        return cls(folder.resolve() / HISTORY_FILE)

    @classmethod
    def near(cls, photos: Iterable[Photo]) -> list["HistoryLog"]:
        """Those in the photos' folders and above. A linked folder lies both where it is named and where it leads."""
        named = {os.path.dirname(photo.path) for photo in photos}
        folders = {Path(spell(folder)) for folder in named for spell in (os.path.abspath, os.path.realpath)}
        folders |= {parent for folder in folders for parent in folder.parents}
        return [cls.of_folder(folder) for folder in sorted(folders) if os.access(folder / HISTORY_FILE, os.R_OK)]

    @classmethod
    def of_output(cls, file: Path) -> "HistoryLog":
        file = file.resolve()
        return cls(file.with_name(f"{STATE_FOLDER}.{file.name}.log"))

    def records(self) -> Iterator[Record]:
        if self.unsaved is None:
            return _relocated(self.unread(), lambda folder: os.path.normpath(self.folder / folder))
        records, self.unsaved = self.unsaved, []
        return iter(records)

    def stored(self, records: Iterable[Record]) -> Iterator[Record]:
        def relative(folder: str) -> str:  # Windows has no relative path between drives.
            return Path(os.path.relpath(folder, self.folder) if Path(folder).drive == drive else folder).as_posix()

        drive = self.folder.drive
        return _relocated(records, relative)


class History:
    """It reads several logs as one, and adds to its `own`. What only saves work waits until `save` is called."""

    def __init__(self, own: HistoryLog | None, others: Sequence[HistoryLog], apart: Sequence[HistoryLog] = ()) -> None:
        """The logs `apart` take what concerns the photos in their folders, so that each folder can stand alone."""
        self.own, self._written = own, {log.folder: log for log in (*apart, own) if log}
        self._logs = {log.path: log for log in (*others, *self._written.values())}
        self._header = (own and own.header()) or {"id": uuid.uuid4().hex}
        self.identities, self.steps = Identities(), Steps()
        self.ids = self.identities.ids
        self._entries: dict[tuple[str, str], Entry] = {}  # By id and text.
        self._owners: dict[tuple[str, str, str], str] = {}  # The id, by place, file and text.
        self._named: dict[tuple[str, str, str], Note] = {}  # By place, name and text.
        self._at_file: dict[tuple[str, str], Note] = {}  # The latest, by place and file.
        self._of_photo: dict[tuple[str, str], Note] = {}  # The latest, by place and id.
        self._runs: dict[str, _Run] = {}  # The unfinished ones, by place.
        self._unsaved: list[Record] = []
        self._set_aside = 0
        self.follow()

    def follow(self, photos: Iterable[Photo] = ()) -> None:
        """Takes in what other processes have recorded meanwhile, also in a first review of these photos."""
        self._logs = {log.path: log for log in HistoryLog.near(photos)} | self._logs
        streams = (zip(log.records(), repeat(log is self._written.get(log.folder))) for log in self._logs.values())
        for record, is_own in heapq.merge(*streams, key=lambda pair: pair[0].get("time", 0)):
            with suppress(KeyError, TypeError):  # Such as the close of a step whose line is damaged.
                self._take(record, is_own)

    def save(self) -> None:
        @cache
        def home(folder: str) -> HistoryLog | None:
            return next(filter(None, map(self._written.get, (Path(folder), *Path(folder).parents))), self.own)

        shares = defaultdict(list)
        for record in self._unsaved:
            for log in [home(os.path.dirname(record["file"]))] if "file" in record else self._written.values():
                shares[log].append(record)
        for log in filter(None, shares):
            if not log.path.exists():
                log.start(id=self._header["id"] if log is self.own else uuid.uuid4().hex)
            log.append(log.stored(shares[log]))
        self._unsaved = []

    def identify(self, photos: Sequence[Photo]) -> None:
        """Call it before asking about a photo, and again if its file may have changed."""
        self._record(self.identities.identify(photos))

    def key(self, photo: Photo) -> str:
        """For a store that several folders share. It follows the photo's content."""
        return self._header.get("keys", {}).get(self.ids[photo]) or f"{self._header['id']}/{self.ids[photo]}"

    def entry(self, id: str, text: str) -> Entry | None:
        """If this text is known as a caption of that photo, in any place."""
        known = self._entries.get((id, one_line(text)))
        return known and known._replace(text=text)

    def owner(self, place: str, photo: Photo, text: str) -> str | None:
        """The id of the photo for which `text` stood under this name, also before its folder moved."""
        if owner := self._owners.get((place, self.identities.file_of(photo), one_line(text))):
            return owner
        note = self.named(place, photo.name, text)
        return note.photo if note and not os.path.exists(os.path.dirname(note.file)) else None

    def named(self, place: str, name: str, text: str | None) -> Note | None:
        """The latest note of a row with this name and text, in whichever folder its photo was."""
        return self._named.get((place, name, one_line(text)))

    def last_at(self, place: str, photo: Photo) -> Note | None:
        """Under this name, whichever photo had it."""
        return self._at_file.get((place, self.identities.file_of(photo)))

    def last_of(self, place: str, id: str) -> Note | None:
        return self._of_photo.get((place, id))

    def note(self, place: str, entries: Mapping[Photo, Entry], is_made: bool = False) -> None:
        """`is_made` marks a run's work, which it need not do again."""
        self._record(
            _note_record(place, Note(self.ids[photo], self.identities.file_of(photo), photo.name, entry), is_made)
            for photo, entry in entries.items()
        )

    def marks(self, photo: Photo, place: str = "") -> list[Mark]:
        return self.steps.marks(self.ids[photo], self.identities.file_of(photo), place) if self.steps else []

    def words(self, photo: Photo, place: str = "") -> str | None:
        """The caption that a person accepted or changed in a review: of `place`, or else the latest of any other."""
        return next((mark.caption for mark in self.marks(photo, place) if mark.is_persons), None)

    def begin(self, place: str, action: str, changes: Sequence[Change], reverses: str | None = None) -> Step:
        id, listed = uuid.uuid4().hex, [change._asdict() for change in changes]
        step = {"kind": "step", "id": id, "place": place, "action": action, "changes": listed, "reverses": reverses}
        self._record([step], at_once=True)
        return self.steps.unfinished[id]

    def close(self, step: Step, refused: Collection[str], patches: Mapping[str, list], is_cancelled: bool) -> None:
        """`refused` are the names of the changes that were not made."""
        record = {"kind": "close", "id": step.id, "refused": sorted(refused), "patches": patches}
        self._record([record | {"is_cancelled": is_cancelled}], at_once=True)

    def look_at(self, photos: Sequence[Photo]) -> None:
        self._record(self.identities.look_at(photos))

    def stopped_flags(self, place: str) -> Record | None:
        return self._runs[place].flags if place in self._runs else None

    def start_run(self, place: str, flags: Record) -> None:
        """A stopped run with the same flags goes on, and any other is abandoned."""
        if self.stopped_flags(place) != json.loads(json.dumps(flags)):
            self._record([{"kind": "run", "place": place, "flags": flags}])

    def made(self, place: str, photo: Photo) -> Entry | None:
        """What this run, or the stopped one that it continues, has made of `photo`."""
        made, id = self._runs[place].made, self.ids[photo]
        return made.get((id, self.identities.file_of(photo))) or made.get((id, None))

    def was_edited_in_run(self, place: str, photo: Photo) -> bool:
        return self.identities.file_of(photo) in self._runs[place].edited

    def has_made(self, place: str) -> bool:
        return place in self._runs and bool(self._runs[place].made)

    def end_run(self, place: str, keeps: Iterable[Photo] | None = None, drops: Collection[Photo] = ()) -> None:
        """An output's own log is written anew with only what it `keeps`, since a run's details are bulky.

        Of the photos in `drops`, it keeps no caption.
        """
        for photo in drops:
            self._at_file.pop((place, self.identities.file_of(photo)), None)
        if not drops and self._unsaved and self._unsaved[-1]["kind"] == "run":  # It had nothing to do.
            del self._unsaved[-1], self._runs[place]
            with suppress(OSError):
                self.save()
        elif keeps is None or self.own is None:
            self._record([{"kind": "run", "place": place, "flags": None}], at_once=True)
        else:
            files, now = {self.identities.file_of(photo) for photo in keeps}, {"time": time.time()}
            records = [record for file, record in self.identities.files.items() if file in files]
            notes = (note for (where, file), note in self._at_file.items() if where == place and file in files)
            records += (_note_record(place, note) | now for note in notes)
            self.own.start(self.own.stored(records), id=self._header["id"])
            del self._runs[place]
        self.report()

    def noted(self, place: str) -> list[Photo]:
        """Each name that has had a caption in `place`."""
        return [Photo(note.file, note.name) for (where, _), note in self._at_file.items() if where == place]

    def set_aside(self, captions: Collection[tuple[str, str]]) -> None:
        """Names and captions that are about to be replaced, and that the model could not write again."""
        if not (self.own and captions):
            return
        self.save()
        with writing(self._aside), self._aside.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(f"{one_line(name)}\t{one_line(text)}\n" for name, text in captions)
            file.flush()
            os.fsync(file.fileno())
        self._set_aside += len(captions)

    def report(self) -> None:
        if self._set_aside:
            count, self._set_aside = self._set_aside, 0
            LOGGER.warning(f"Replaced captions that may be a person's are saved in {self._aside}: {count:,}.")

    @property
    def _aside(self) -> Path:
        assert self.own
        return self.own.path.with_name(f"{self.own.path.stem}.replaced.txt")

    def _record(self, records: Iterable[Record], at_once: bool = False) -> None:
        now = {"time": time.time()}
        records = [record | now for record in records]
        if at_once:  # First, so that what can't be saved does not count either.
            self.save()
        self._unsaved += records
        try:
            if at_once:
                self.save()
        except OSError:
            self._unsaved = []
            raise
        for record in records:
            self._take(record, is_own=True)

    def _take(self, record: Record, is_own: bool) -> None:
        kind = record["kind"]
        if kind in ("file", "look"):
            self.identities.take(record)
        elif kind in ("step", "close"):
            self.steps.take(record, is_own)
        elif kind == "note":
            self._take_note(record, is_own)
        elif is_own and record["flags"] is None:
            self._runs.pop(record["place"], None)
        elif is_own:
            self._runs[record["place"]] = _Run(json.loads(json.dumps(record["flags"])), {}, set())

    def _take_note(self, record: Record, is_own: bool) -> None:
        place, entry = record["place"], Entry(*map(record.get, Entry._fields))  # type: ignore[arg-type]
        note = Note(record["photo"], record["file"], record["name"], entry)
        if (run := self._runs.get(place)) and is_own and record.get("is_made"):
            run.made[note.photo, note.file] = entry
            if entry.by == MODEL:
                run.made[note.photo, None] = entry
        elif run and entry.by in (FOUND, EDIT) and not self.entry(note.photo, entry.text or ""):
            run.edited.add(note.file)
        if entry.text is None:
            return
        earlier = self._of_photo.get((place, note.photo))
        tags = earlier.entry.tags if earlier and entry.tags is None else entry.tags  # They outlast an edit.
        note, text = note._replace(entry=entry._replace(tags=tags, details=None)), one_line(entry.text)
        if entry.by == MODEL or (note.photo, text) not in self._entries:  # A copy of a caption has no new author.
            self._entries[note.photo, text] = note.entry
        self._owners[place, note.file, text] = note.photo
        self._at_file[place, note.file] = self._of_photo[place, note.photo] = self._named[place, note.name, text] = note


class _Run(NamedTuple):
    flags: Record
    made: dict[tuple[str, str | None], Entry]  # By id and file. The model's also serve under any other name.
    edited: set[str]  # The photos' files.


def _note_record(place: str, note: Note, is_made: bool = False) -> Record:
    known = {name: value for name, value in note.entry._asdict().items() if value is not None}
    record = {"kind": "note", "place": place, "photo": note.photo, "file": note.file, "name": note.name} | known
    return record | {"is_made": True} if is_made else record


def _relocated(records: Iterable[Record], relocate: Callable[[str], str]) -> Iterator[Record]:
    """With another spelling of the folder of each `file`."""
    relocate = cache(relocate)

    def moved(record: Record) -> Record:
        if "changes" in record:
            return record | {"changes": [*map(moved, record["changes"])]}
        if "file" not in record:
            return record
        folder, name = os.path.split(record["file"])
        return record | {"file": os.path.join(relocate(folder), name)}

    return map(moved, records)
