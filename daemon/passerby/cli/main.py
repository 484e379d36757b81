"""The `passerby` command. Each subcommand imports its work only when it is chosen."""

import contextlib
import os
import resource
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from passerby import __version__
from passerby.cli.logs import log_to
from passerby.errors import PasserbyError, SettingsError

if TYPE_CHECKING:
    from passerby.config import Settings

EXIT_BAD_SETTINGS = 78  # EX_CONFIG, on which the unit does not restart
FILE = click.Path(path_type=Path)
config_option = click.option("--config", type=FILE, metavar="FILE", help="The settings, as TOML.")
source_option = click.option(
    "--source", metavar="SRC", help="A camera's index or path, a URL or a video file."
)


def _settings(config: Path | None, source: str | None = None) -> "Settings":
    from passerby.config import load_settings, with_changes

    settings = load_settings(config)
    return settings if source is None else with_changes(settings, "source", uri=source)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def passerby() -> None:
    """Anonymous audience measurement for digital signs."""


@passerby.command()
@config_option
@source_option
@click.option(
    "--setup", type=click.FloatRange(0, 60), default=0, metavar="MINUTES",
    help="Show the camera's picture on the status page, for this long.",
)  # fmt: skip
def run(config: Path | None, source: str | None, setup: float) -> None:
    """Run the daemon."""
    from passerby.cli.run import serve

    serve(_settings(config, source), setup_s=setup * 60)


@passerby.command()
@config_option
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="Stop after this long.")
def demo(config: Path | None, seconds: float | None) -> None:
    """Run the daemon on a generated scene, and show its messages."""
    from passerby.cli.run import serve_demo

    serve_demo(_settings(config), seconds)


@passerby.command()
@click.argument("paths", nargs=-1, required=True, type=FILE)
@config_option
@click.option("--every-frame", is_flag=True, help="An audience message for every frame.")
@click.option(
    "--min-score", type=click.FloatRange(0, 1), metavar="X", help="The detection threshold."
)
@click.option(
    "--annotate",
    type=FILE,
    metavar="OUT",
    help="A picture or video of the result; a folder for several.",
)
def analyze(
    paths: tuple[Path, ...],
    config: Path | None,
    every_frame: bool,
    min_score: float | None,
    annotate: Path | None,
) -> None:
    """Analyse videos, images or folders, and print JSON Lines."""
    from passerby.cli.analyze import analyze_all
    from passerby.config import with_changes

    settings = _settings(config)
    if min_score is not None:
        settings = with_changes(settings, "detector", min_score=min_score)
    sys.exit(0 if analyze_all(paths, settings, annotate, every_frame=every_frame) else 1)


@passerby.command()
@click.argument("topics", nargs=-1)
@click.option("--endpoint", metavar="E", help="The feed's address, if not zeromq.endpoint.")
def listen(topics: tuple[str, ...], endpoint: str | None) -> None:
    """Print the feed, or only the topics that start with one of TOPICS."""
    from passerby.cli.listen import print_feed

    print_feed(endpoint or _settings(None).zeromq.endpoint, topics)


@passerby.command()
@config_option
@source_option
@click.option(
    "--settings-only", is_flag=True, help="Leave the camera and the ports to a running daemon."
)
def check(config: Path | None, source: str | None, settings_only: bool) -> None:
    """Test settings, models, camera and ports, and say how to mend what fails."""
    from passerby.cli.check import check_all

    sys.exit(0 if check_all(_settings(config, source), settings_only=settings_only) else 1)


@passerby.command()
@config_option
@click.option(
    "--budget",
    type=click.FloatRange(1, 100),
    default=25,
    show_default=True,
    help="Percent of one core.",
)
def bench(config: Path | None, budget: float) -> None:
    """Measure what this machine sustains, and suggest settings."""
    from passerby.cli.bench import print_bench

    print_bench(_settings(config), budget / 100)


@passerby.command()
@config_option
@click.option("--database", type=FILE, metavar="FILE", help="The reports, if not reports.path.")
@click.option("--from", "start", metavar="WHEN", help="The first day, or a time: 2027-03-01T09:00.")
@click.option("--to", "end", metavar="WHEN", help="The last day, or the time to stop before.")
@click.option(
    "--by", type=click.Choice(["hour", "day", "content"]), default="day", show_default=True
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json", "html"]),
    default="table",
    show_default=True,
)
@click.option(
    "--timezone", "--tz", metavar="ZONE", help="Such as Europe/Paris, if not this machine's."
)
def report(config: Path | None, database: Path | None, **options: Any) -> None:
    """Print audience totals."""
    from passerby.cli.report import print_report

    print_report(database or _settings(config).reports.path, **options)


@passerby.command()
def schema() -> None:
    """Print the JSON Schema of the messages."""
    import json

    from passerby.outputs.wire import json_schema

    click.echo(json.dumps(json_schema(), indent=2))


def main() -> None:
    # Before NumPy and OpenCV load: no idle thread pools, and no frames in a core dump.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):  # a crash handler behind a pipe may ignore the limit
        Path("/proc/self/coredump_filter").write_text("0")
    log_to(sys.stderr)
    try:
        passerby(prog_name="passerby")
    except (PasserbyError, OSError) as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(EXIT_BAD_SETTINGS if isinstance(error, SettingsError) else 1)
