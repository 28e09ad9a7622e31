"""Opening the history of some photos, and bringing that of format version 1 up to date."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..support.errors import TTLLCapError
from .history import FOUND, REVIEW, VERSION, History, HistoryLog
from .identity import Identities
from .log import Record
from .names import Photo, find_photos, one_line
from .place import Place
from .sidecars import TextSidecars, XmpSidecars
from .steps import Mark
from .tables import format_of


def open_history(
    photos: Sequence[Photo], own: HistoryLog | None, output: Path | None = None, apart: Sequence[HistoryLog] = ()
) -> History:
    """It reads the logs in the photos' folders and above them, and that of an `output`, and adds to `own`."""
    logs = [*HistoryLog.near(photos), HistoryLog.of_output(output) if output else None, own]
    by_path = {log.path: log for log in logs if log}
    for log in by_path.values():
        if (header := log.header()) and header["version"] < VERSION:
            upgrade(log, header["id"], output, is_added_to=log is own)
    return History(own, list(by_path.values()), apart)


def upgrade(log: HistoryLog, id: str, output: Path | None, is_added_to: bool) -> None:
    """Version 1 knew a photo by its name. A step goes to the photo whose sidecar or row still has its text."""
    old = list(HistoryLog(log.path).unread())
    steps = {record["id"]: record for record in old if "changes" in record}
    refused = {record["closes"]: record["refused"] for record in old if "closes" in record}
    photos: list[Photo] = []
    with suppress(TTLLCapError):  # They have all gone.
        photos = find_photos([os.fspath(log.folder)], lambda error: None)
    holders = {
        (place, name): holder
        for place, marks in _last_marks(steps, refused).items()
        for name, holder in _holders(marks, photos, _captions(place, photos, log.folder, output))
    }
    identities, held = Identities(), list(dict.fromkeys(photo for photo, _ in holders.values()))
    records = [*identities.identify(held), *identities.look_at(held)]

    def about(place: str, name: str) -> Record:
        if (place, name) not in holders:
            return {"photo": f"unknown {name}", "file": os.fspath(log.folder / name), "name": name}
        photo = holders[place, name][0]
        return {"photo": identities.ids[photo], "file": identities.file_of(photo), "name": name}

    for step in steps.values():
        place, action = step["place"], steps.get(step["undoes"], step)["action"]
        changes = [about(place, name) | {"before": before, "after": after} for name, before, after in step["changes"]]
        shared = {"id": step["id"], "time": step["time"]}
        records.append(
            {"kind": "step", "place": place, "action": action, "changes": changes, "reverses": step["undoes"]} | shared
        )
        if step["id"] in refused:
            records.append({"kind": "close", "refused": refused[step["id"]], "patches": {}} | shared)
    for (place, name), (photo, mark) in holders.items():
        entry = {"text": mark.caption, "by": FOUND if mark.caption == mark.original else REVIEW}
        records.append({"kind": "note", "place": place} | about(place, name) | {"name": photo.name} | entry)
    # A personal store's keys were made of these names.
    keys = {identities.ids[photo]: f"{id}/{name}" for (_, name), (photo, _) in holders.items()}
    try:
        HistoryLog(log.path).start(log.stored(records), id=id, keys=keys)
    except OSError:
        if is_added_to:
            raise
        log.unsaved = records  # In a folder that can't be written to, they serve this run alone.


def _last_marks(steps: dict[str, Record], refused: dict[str, list[str]]) -> dict[str, dict[str, list[Mark]]]:
    """By place and name. Where a kill cut the last step short, the mark before it may be the one that stands."""
    marks: dict[str, dict[str, list[Mark]]] = defaultdict(dict)
    for id, step in steps.items():
        for name, before, after in step["changes"]:
            if name not in refused.get(id, ()):
                marks[step["place"]][name] = [Mark(*after)] if id in refused else [Mark(*after), Mark(*before)]
    return marks


def _holders(
    marks: dict[str, list[Mark]], photos: Sequence[Photo], captions: dict[str, list[Photo]] | None
) -> Iterator[tuple[str, tuple[Photo, Mark]]]:
    """A person's own words are also found under another name, if they stand under only one."""
    named = {photo.name: photo for photo in photos}
    having = {(photo, text) for text, holders in (captions or {}).items() for photo in holders}
    for name, possible in marks.items():
        photo, mark = named.get(name), possible[0]
        others = (captions or {}).get(one_line(mark.caption), [])
        if photo and (captions is None or any((photo, one_line(each.caption)) in having for each in possible)):
            yield name, (photo, mark)
        elif mark.caption and mark.caption != mark.original and len(others) == 1:
            yield name, (others[0], mark)


def _captions(label: str, photos: Sequence[Photo], folder: Path, output: Path | None) -> dict[str, list[Photo]] | None:
    """The photos that have each text. None if the place can't be read: version 1 kept only the name of an output."""
    places: list[Place] = [TextSidecars(), XmpSidecars(), XmpSidecars(lightroom=True)]
    with suppress(OSError, TTLLCapError):
        files = (each / label for each in (*([output.parent] if output else ()), folder, Path(), folder.parent))
        if file := next(filter(Path.is_file, files), None):
            places.append(format_of(file)(file, folder))
        captions: dict[str, dict[Photo, None]] = defaultdict(dict)
        for place in (place for place in places if place.label == label):
            for photo, found in place.read(place.open(photos)).items():
                captions[one_line(found.caption)][photo] = None
        return {text: list(holders) for text, holders in captions.items()} or None
    return None
