"""`passerby report`."""

from datetime import date, datetime, time, timedelta, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from passerby.errors import PasserbyError
from passerby.outputs.reports.query import Grouping, read_report
from passerby.outputs.reports.render import Format, render
from passerby.outputs.reports.store import PERIOD_S

SERVICE_DATABASE = Path("/var/lib/passerby/reports.db")
YEARS = range(1970, 9000)


def _moment(option: str, text: str | None, zone: tzinfo | None, days_after: int) -> int | None:
    """A bare date stands for the midnight that begins it, or `days_after` that."""
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise PasserbyError(f"{option} {text}: expected 2027-03-01, or 2027-03-01T09:00") from None
    if moment.year not in YEARS:
        raise PasserbyError(f"{option} {text}: expected a year from {YEARS[0]} to {YEARS[-1]}")
    if len(text) <= len(date.min.isoformat()):
        moment = datetime.combine(moment.date() + timedelta(days_after), time())
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    if seconds % PERIOD_S:
        raise PasserbyError(f"{option} {text}: totals are kept by the quarter hour, so give one")
    return int(seconds)


def print_report(
    database: Path | None,
    start: str | None,
    end: str | None,
    by: Grouping,
    form: Format,
    timezone: str | None,
) -> None:
    if database is None and not SERVICE_DATABASE.exists():
        raise PasserbyError("no reports: give --database, or --config with reports.path set")
    try:
        zone = ZoneInfo(timezone) if timezone else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise PasserbyError(
            f"unknown time zone {timezone!r}: expected a name such as Europe/Paris"
        ) from None
    first, last = _moment("--from", start, zone, 0), _moment("--to", end, zone, 1)
    if first is not None and last is not None and first >= last:
        raise PasserbyError("--from must come before --to")
    click.echo(
        render(read_report(database or SERVICE_DATABASE, by, first, last, zone), by, form).encode(),
        nl=False,
    )
