"""A visitor's own captions: reading them, and keeping their datastores."""

import shutil
import tempfile
from collections import OrderedDict
from itertools import islice
from pathlib import Path

from ...captioner import Captioner
from ...corpora.captions import CaptionRow, captions_in_text, read_captions
from ...datastore.indexing import Plan, index_captions
from ...datastore.store import Datastore
from ...support.errors import TTLLCapError

MAX_CAPTIONS, MAX_CHARACTERS = 1000, 200_000
KEPT_STORES = 16


def parse_captions(text: str) -> tuple[str, ...]:
    """Without repeats."""
    if len(text) > MAX_CHARACTERS:
        raise TTLLCapError(f"You pasted {len(text):,} characters, over the limit of {MAX_CHARACTERS:,}; remove some.")
    captions = tuple(dict.fromkeys(captions_in_text(text)))
    if len(captions) > MAX_CAPTIONS:
        raise TTLLCapError(f"You pasted {len(captions):,} captions, over the limit of {MAX_CAPTIONS:,}; remove some.")
    return captions


def captions_in_file(path: Path, name: str) -> list[str]:
    """`name` is the visitor's for it."""
    try:
        captions = [row.text for row in islice(read_captions([path]), MAX_CAPTIONS + 1)]
    except TTLLCapError as error:
        raise TTLLCapError(str(error).replace(str(path), name)) from error
    if len(captions) > MAX_CAPTIONS:
        raise TTLLCapError(f"{name} has over {MAX_CAPTIONS:,} captions; give it to `ttllcap demo --datastore` instead.")
    return captions


class PastedStores:
    """The most recently used ones, in `folder`. Only its captions lead to a store, so no visitor meets another's."""

    def __init__(self, captioner: Captioner, folder: Path) -> None:
        self._captioner, self._folder = captioner, folder
        self._kept: OrderedDict[tuple[str, ...], tuple[Captioner, Path]] = OrderedDict()

    def captioner_for(self, captions: tuple[str, ...]) -> Captioner:
        """One that retrieves from `captions`, or without any from the model's own store."""
        if not captions:
            return self._captioner
        if captions not in self._kept:
            self._kept[captions] = self._index(captions)
        self._kept.move_to_end(captions)
        if len(self._kept) > KEPT_STORES:
            shutil.rmtree(self._kept.popitem(last=False)[1][1], ignore_errors=True)
        return self._kept[captions][0]

    def _index(self, captions: tuple[str, ...]) -> tuple[Captioner, Path]:
        directory = Path(tempfile.mkdtemp(prefix="store-", dir=self._folder))
        encoder = self._captioner.encoder()
        index_captions([CaptionRow(text, None) for text in captions], encoder, directory, Plan())
        return self._captioner.with_store(Datastore(directory)), directory
