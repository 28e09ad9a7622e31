"""Keeping this computer's paths out of what is published."""

import hashlib
import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..pretrained import is_local


def scrub_configurations(folder: Path) -> None:
    """transformers notes in them where a model or a tokenizer was loaded from."""

    def without_paths(entries: dict[str, Any]) -> dict[str, Any]:
        return {
            key: value
            for key, value in entries.items()
            if not (
                isinstance(value, str)
                and ((key.endswith("name_or_path") and is_local(value)) or (key.endswith("_file") and "/" in value))
            )
        }

    for path in folder.rglob("*config.json"):
        cleaned = json.loads(path.read_bytes(), object_hook=without_paths)
        path.write_text(json.dumps(cleaned, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def scrub_groups(table: pa.Table) -> pa.Table:
    """A caption's group may be its photo's path, of which a hash groups as well."""
    chunks = []
    for groups in table["group"].chunks:
        is_path = pc.match_substring_regex(groups, r"[/\\]").fill_null(False)
        hashes = [hashlib.sha256(path.encode()).hexdigest()[:16] for path in groups.filter(is_path).to_pylist()]
        chunks.append(pc.replace_with_mask(groups, is_path, pa.array(hashes, groups.type)) if hashes else groups)
    return table.set_column(table.column_names.index("group"), "group", pa.chunked_array(chunks))
