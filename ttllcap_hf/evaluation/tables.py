"""Tables that go both to the terminal and into the report, and the one of a sweep over settings."""

from collections.abc import Sequence
from dataclasses import dataclass

from .bootstrap import compare, confidence_intervals
from .scores import Scores


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def markdown(self) -> str:
        cells = [[" ".join(cell.replace("|", "\\|").split()) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells]
        return "\n\n".join(filter(None, [self.title, "\n".join(lines), self.note])) + "\n"


@dataclass
class Trial:
    label: str
    scores: Scores


def sweep_table(trials: Sequence[Trial], title: str = "Settings") -> Table:
    """Each trial's scores, and its paired difference from the first."""
    header = ["", "BLEU-1", "BLEU-4", "ROUGE-L", "CIDEr", "95% interval", "against the first", "95% interval"]
    rows = []
    for trial in trials:
        row = [trial.label, *(f"{trial.scores.corpus[name]:.1f}" for name in ("bleu1", "bleu4", "rouge_l", "cider"))]
        row.append("{:.1f} to {:.1f}".format(*confidence_intervals(trial.scores)["cider"]))
        if trial is trials[0]:
            row += ["", ""]
        else:
            paired = compare(trial.scores, trials[0].scores)["cider"]
            row += [f"{paired['difference']:+.1f}", "{:+.1f} to {:+.1f}".format(*paired["interval"])]
        rows.append(row)
    return Table(title, header, rows)
