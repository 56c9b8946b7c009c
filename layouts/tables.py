"""Tables in plain text. They are never cut or wrapped, so that names can be copied and searched for."""

from collections.abc import Iterable, Sequence


def columns(rows: Iterable[Sequence[object]], left: int = 1) -> list[str]:
    """Aligned lines: the first `left` columns to the left, the others to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join((cell.ljust if n < left else cell.rjust)(widths[n]) for n, cell in enumerate(row)).rstrip()
        for row in cells
    ]
