"""Writes measured tables into the docs, between markers that name them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parent.parent
Table = Iterable[Sequence[object]]  # the header, then the rows


def markdown(table: Table) -> str:
    header, *rows = table
    return "".join(
        f"| {' | '.join(map(str, row))} |\n" for row in (header, ["---"] * len(header), *rows)
    )


def publish(name: str, table: Table, *, write: bool) -> None:
    text = markdown(table)
    print(f"\n{name}\n\n{text}", flush=True)
    place = re.compile(rf"(<!-- table: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in (*ROOT.glob("docs/*.md"), *ROOT.glob("models/*/cards/*.md")) if write else ():
        before = page.read_text(encoding="utf-8")
        if (after := place.sub(lambda found: found[1] + text + found[2], before)) != before:
            page.write_text(after, encoding="utf-8")
