"""The tables of docs/performance.md."""

from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/performance.md"


def write(name, header, rows):
    """After every row, so that a run that is cut off keeps what it has."""
    lines = [f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
    for cells in rows:
        lines.append(f"| {' | '.join(cells)} |")
        print(lines[-1], flush=True)
        before, rest = PAGE.read_text().split(f"<!-- {name} -->")
        table = "\n".join([f"<!-- {name} -->", *lines, "<!-- end -->"])
        PAGE.write_text(before + table + rest.split("<!-- end -->", 1)[1])
