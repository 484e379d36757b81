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
    "plays", "observed_s", "tracks", "watchers", "watchers_2s", "dwell_s", "attention_s",
    "multiplier", "female", "male", "infant", "child", "young_adult", "adult", "senior",
)  # fmt: skip
CHARTS = {"tracks": "Tracks", "watchers": "Watchers", "attention_s": "Attention, seconds"}
MAX_BARS, MAX_RANKS = 400, 20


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


def _ranking(rows: list[Row], column: str) -> str:
    leaders = sorted(((float(row[column] or 0), str(row["content"])) for row in rows), reverse=True)
    peak = leaders[0][0] or 1
    body = "".join(
        f'<span>{escape(content)}</span><i style="width:{value / peak:.1%}"></i><b>{value:.0f}</b>'
        for value, content in leaders[:MAX_RANKS]
    )
    return f'<figcaption>{CHARTS[column]}</figcaption><div class="ranks">{body}</div>'


def _timeline(rows: list[Row], grouping: str, column: str) -> str:
    per_bar, bars = -(-len(rows) // MAX_BARS), []
    for first in range(0, len(rows), per_bar):
        known = [
            float(v) for row in rows[first : first + per_bar] if (v := row[column]) is not None
        ]
        bars.append((rows[first][grouping], sum(known) if known else None))
    peak = max(value or 0 for _, value in bars)
    body = "".join(
        f'<i class="unseen" title="{label}: not observed"></i>'
        if value is None
        else f'<i style="height:{value / (peak or 1):.1%}" title="{label}: {value:.0f}"></i>'
        for label, value in bars
    )
    note = f"peak {peak:.0f}" + (f", {per_bar} {grouping}s a bar" if per_bar > 1 else "")
    return (
        f'<figcaption>{CHARTS[column]} <small>{note}</small></figcaption><div class="bars">{body}'
        f"</div><p><span>{rows[0][grouping]}</span><span>{rows[-1][grouping]}</span></p>"
    )


def _html(rows: list[Row], columns: list[str]) -> str:
    page = Template(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    grouping = columns[0]
    charts = (
        _ranking(rows, column) if grouping == "content" else _timeline(rows, grouping, column)
        for column in (CHARTS if rows else ())
    )
    lines = ([escape(str(row[grouping])), *(_text(row[c]) for c in COLUMNS)] for row in rows)
    return page.substitute(
        grouping=grouping,
        charts="".join(f"<figure>{chart}</figure>" for chart in charts),
        header="".join(f"<th>{column}</th>" for column in columns),
        rows="\n".join(f"<tr><td>{'<td>'.join(cells)}" for cells in lines),
    )


def render(rows: list[Row], grouping: Grouping, form: Format) -> str:
    columns = [grouping, *COLUMNS]
    if form == "json":
        return json.dumps([{column: row[column] for column in columns} for row in rows]) + "\n"
    return {"table": _table, "csv": _csv, "html": _html}[form](rows, columns)
