"""The settings of captioning: saved with a checkpoint, and open to change at each call."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from .retrieval.settings import MAX_NEIGHBOURS, RetrievalSettings
from .selection.settings import SHAPING_NAMES, SelectionSettings
from .support.errors import refuse_unknown, require


@dataclass(frozen=True)
class Settings(SelectionSettings, RetrievalSettings):
    def __post_init__(self) -> None:
        ban: Any = self.ban
        if isinstance(ban, list | tuple | set | frozenset) and all(isinstance(entry, str) for entry in ban):
            object.__setattr__(self, "ban", ", ".join(sorted(ban)))
        for name, value in vars(self).items():
            kind = type(getattr(Settings, name))
            if kind is str:
                require(isinstance(value, str), name, value, "text")
            elif kind is float:
                require(isinstance(value, int | float) and math.isfinite(value), name, value, "a number")
            else:
                require(isinstance(value, int) and value >= 0, name, value, "a whole number, 0 or more")
        for name in ("k", "projection", "consensus"):
            require(getattr(self, name) <= MAX_NEIGHBOURS, name, getattr(self, name), f"at most {MAX_NEIGHBOURS}")
        RetrievalSettings.__post_init__(self)
        SelectionSettings.__post_init__(self)

    @property
    def needs_datastore(self) -> bool:
        return bool(self.k or self.projection or self.consensus)

    def saved(self) -> dict[str, Any]:
        """Without the newer settings that are off, so that a release which lacks them opens the checkpoint too."""
        return {name: value for name, value in vars(self).items() if value or name not in (*SHAPING_NAMES, "shortlist")}

    def updated(self, **changes: Any) -> "Settings":
        """A copy with the changes that are not None."""
        refuse_unknown(changes, SETTING_NAMES)
        return replace(self, **{name: value for name, value in changes.items() if value is not None})


SETTING_NAMES = tuple(entry.name for entry in fields(Settings))
