"""A report's rows as a table, CSV, JSON or one HTML file."""

import csv
import io
import json
from html import escape
from importlib.resources import files
from string import Template
from typing import Literal

from passerby.outputs.reports.query import Grouping, Row

Format = Literal["table", "csv", "json", "html"]
COLUMNS = (
    "plays", "observed_s", "tracks", "watchers", "watchers_2s", "dwell_s", "attention_s", "multiplier",
    "female", "male", "infant", "child", "young_adult", "adult", "senior",
)  # fmt: skip
CHARTS = {"tracks": "Tracks", "watchers": "Watchers", "attention_s": "Attention, seconds"}
MAX_BARS = 400


def _text(value: str | float | None) -> str:
    return "-" if value is None else str(value)


def _table(rows: list[Row], columns: list[str]) -> str:
    lines = [columns, *([_text(row[column]) for column in columns] for row in rows)]
    first, *widths = (max(map(len, cells)) for cells in zip(*lines, strict=True))
    return "".join(
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) + "\n"
        for label, *cells in lines
    )


def _csv(rows: list[Row], columns: list[str]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        label, *numbers = (row[column] for column in columns)
        is_formula = str(label).lstrip().startswith(("=", "+", "-", "@"))  # to a spreadsheet
        writer.writerow([f"'{label}" if is_formula else label, *numbers])
    return text.getvalue()


def _chart(rows: list[Row], grouping: str, column: str) -> str:
    per_bar = -(-len(rows) // MAX_BARS)
    bars = []
    for first in range(0, len(rows), per_bar):
        known = [
            float(v) for row in rows[first : first + per_bar] if (v := row[column]) is not None
        ]
        bars.append((escape(str(rows[first][grouping])), round(sum(known), 1) if known else None))
    peak = max(value or 0 for _, value in bars) or 1
    title = CHARTS[column] + (f" ({per_bar} {grouping}s a bar)" if per_bar > 1 else "")
    if grouping == "content":
        body = "".join(
            f'<span>{label}</span><i style="width:{(value or 0) / peak:.1%}"></i><b>{_text(value)}</b>'.replace(
                ".0</b>", "</b>"
            )
            for label, value in bars
        )
        return f'<figure><figcaption>{title}</figcaption><div class="ranks">{body}</div></figure>'
    body = "".join(
        f'<i class="unseen" title="{label}: not observed"></i>'
        if value is None
        else f'<i style="height:{value / peak:.1%}" title="{label}: {value:g}"></i>'
        for label, value in bars
    )
    return (
        f"<figure><figcaption>{title} <small>peak {peak:g}</small></figcaption>"
        f'<div class="bars">{body}</div><p><span>{bars[0][0]}</span><span>{bars[-1][0]}</span></p></figure>'
    )


def _html(rows: list[Row], columns: list[str]) -> str:
    page = Template(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    return page.substitute(
        grouping=columns[0],
        charts="".join(_chart(rows, columns[0], column) for column in CHARTS) if rows else "",
        header="".join(f"<th>{column}</th>" for column in columns),
        rows="\n".join(
            f"<tr><td>{escape(str(row[columns[0]]))}<td>{'<td>'.join([_text(row[c]) for c in COLUMNS])}"
            for row in rows
        ),
    )


def render(rows: list[Row], grouping: Grouping, form: Format) -> str:
    columns = [grouping, *COLUMNS]
    if form == "json":
        return json.dumps([{column: row[column] for column in columns} for row in rows]) + "\n"
    return {"table": _table, "csv": _csv, "html": _html}[form](rows, columns)
