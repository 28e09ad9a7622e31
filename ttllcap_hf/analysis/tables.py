"""A table that goes both to the terminal and into the report."""

from dataclasses import dataclass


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
