"""The captions that a system could have copied."""

from collections.abc import Iterator
from pathlib import Path

from ..corpora.captions import ReadCaptions, read_captions
from ..datastore.store import Datastore

_ROWS_AT_ONCE = 65_536


def stored_captions(source: Datastore | ReadCaptions | str | Path) -> Iterator[str]:
    """A stream of those in a store, in a store's folder or Hub id, or in a file of captions."""
    if isinstance(source, ReadCaptions):
        return (row.text for row in source.rows)
    if not isinstance(source, Datastore) and Path(source).is_file():
        return (row.text for row in read_captions([source]))
    store = source if isinstance(source, Datastore) else Datastore(source)
    batches = store.table.select(["caption"]).to_batches(_ROWS_AT_ONCE)
    return (text for batch in batches for text in batch.column(0).to_pylist())
