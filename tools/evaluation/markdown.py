"""Tables that read well on a terminal and paste into a Markdown page."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len


def markdown_table(rows: Iterable[Sequence[str]]) -> str:
    """The first row holds the headings."""
    cells = [[" ".join(cell.replace("|", r"\|").split()) for cell in row] for row in rows]
    widths = [max(3, *map(cell_len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    padded = (
        [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        for row in cells
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)
