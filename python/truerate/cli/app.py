"""The commands and their options. Each imports its job when it runs, so that help comes quickly."""

from typing import Annotated, Literal, TypeAlias

from typer import Exit, Option, Typer

from .._native import __version__
from .options import (
    Directory,
    Feed,
    Groups,
    Integers,
    Json,
    Logs,
    ModelPath,
    Monitoring,
    Outcome,
    Reading,
    Refitting,
    Score,
    Segments,
    Source,
    column,
    file,
    with_shared_options,
)

Method: TypeAlias = Literal[
    "segment", "smooth-isotonic", "bayes-sir", "isotonic", "platt", "beta", "sir", "ilps"
]

app = Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"truerate {__version__}")
        raise Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def truerate(
    version: Annotated[
        bool, Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Measure and calibrate predicted click and conversion rates."""


@app.command()
@with_shared_options
def report(
    *,
    logs: Logs,
    score: Score,
    outcome: Outcome,
    segments: Segments = None,
    groups: Groups = None,
    base_score: Annotated[
        str | None, column("--base-score", "The score of a model without the ad's features.")
    ] = None,
    train_negative_rate: Annotated[
        float | None, Option(metavar="SHARE", help="The share of negatives that training kept.")
    ] = None,
    exact: Annotated[
        bool, Option("--exact", help="Keep a long log in memory, so that nothing is approximate.")
    ] = False,
    as_json: Json = False,
    html: Annotated[str | None, file("--html", text="Also write the report as a page.")] = None,
    csv: Annotated[str | None, file("--csv", text="Also write the table of segments.")] = None,
    reading: Reading,
) -> None:
    """Say whether a score can be bid on, and where it is wrong."""
    from .report import report

    report(
        logs,
        score=score,
        outcome=outcome,
        segments=segments or [],
        groups=groups or [],
        base_score=base_score,
        train_negative_rate=train_negative_rate,
        exact=exact,
        as_json=as_json,
        html=html,
        csv=csv,
        reading=reading,
    )


@app.command()
@with_shared_options
def compare(
    *,
    logs: Logs,
    scores: Annotated[list[str], column("--score", "Give two or more; the first is the baseline.")],
    outcome: Outcome,
    groups: Groups = None,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Say whether one score is better than another on the same rows."""
    from .compare import compare

    compare(logs, scores, outcome=outcome, groups=groups or [], as_json=as_json, reading=reading)


@app.command()
@with_shared_options
def fit(
    *,
    logs: Logs,
    output: Annotated[str, file("--output", "-o", text="Where to write the model.")],
    score: Score,
    outcome: Outcome,
    segments: Segments = None,
    integers: Integers = None,
    time: Annotated[str | None, column("--time", "When each row happened.")] = None,
    hold_out: Annotated[
        str,
        Option(
            metavar="SHARE|DURATION",
            help="The rows to judge the fit on: the last by --time, or else random ones.",
        ),
    ] = "0.2",
    method: Annotated[
        Method | None,
        Option(help="By default smooth-isotonic, or segment with --segment or a half-life."),
    ] = None,
    half_life: Annotated[
        str | None,
        Option(metavar="DURATION", help="When a row counts half, such as 3d."),
    ] = None,
    fast_half_life: Annotated[
        str | None, Option(metavar="DURATION", help="The same, for a quick correction on top.")
    ] = None,
    source: Source = None,
    state: Annotated[
        bool, Option("--state", help="Keep the tally too, so that the fit can be carried on.")
    ] = False,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Fit a calibrator, and judge it on rows held out from the fit."""
    from .fit import fit
    from .learning import Learner

    learner = Learner(
        method,
        score=score,
        outcome=outcome,
        segments=segments or [],
        time=time,
        half_life=half_life,
        fast_half_life=fast_half_life,
        source=source,
    )
    fit(
        logs,
        learner,
        output=output,
        integers=integers or [],
        hold_out=hold_out,
        state=state,
        as_json=as_json,
        reading=reading,
    )


@app.command()
@with_shared_options
def apply(
    *,
    model: ModelPath,
    logs: Logs,
    score: Score,
    output: Annotated[
        str, Option("--output", "-o", metavar="PATH", help="A file; or a folder, for several logs.")
    ],
    name: Annotated[
        str, Option("--column", metavar="NAME", help="The name of the new column.")
    ] = "calibrated",
    reading: Reading,
) -> None:
    """Copy a log, with the calibrated rate as one more column."""
    from .apply import apply

    apply(model, logs, score=score, output=output, column=name, reading=reading)


@app.command()
def inspect(model: ModelPath, as_json: Json = False) -> None:
    """Show a model's fields, the types of their keys, and its curve."""
    from .inspect import inspect

    inspect(model, as_json=as_json)


@app.command()
@with_shared_options
def refit(
    *,
    score: Annotated[str, column("--raw-score", "The base model's rate, before calibration.")],
    feed: Feed,
    options: Refitting,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Learn from new logs, and release the fit. Exits with 3 if rows are held back."""
    from .refit import refit

    raise Exit(refit(score, feed, options, as_json=as_json, reading=reading))


@app.command()
@with_shared_options
def monitor(
    *,
    score: Annotated[str, column("--served-score", "The calibrated rate that was bid on.")],
    feed: Feed,
    options: Monitoring,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Look for drift in new logs. Exits with 3 on a new alert."""
    from .monitor import monitor

    raise Exit(monitor(score, feed, options, as_json=as_json, reading=reading))


@app.command()
def versions(directory: Directory, as_json: Json = False) -> None:
    """List a directory's releases."""
    from .releases import versions

    versions(directory, as_json=as_json)


@app.command()
def rollback(
    directory: Directory,
    to: Annotated[
        int | None, Option(metavar="VERSION", help="By default, the model before the live one.")
    ] = None,
    note: Annotated[str, Option(metavar="TEXT", help="Why, for `versions` to show.")] = "",
    as_json: Json = False,
) -> None:
    """Make an earlier model live again, and pause `refit`."""
    from .releases import rollback

    rollback(directory, to=to, note=note, as_json=as_json)


@app.command()
def resume(directory: Directory) -> None:
    """Let `refit` release again after a rollback."""
    from .releases import resume

    resume(directory)


@app.command()
def demo(
    html: Annotated[str, file("--html", text="Where to write the page.")] = "truerate-demo.html",
    rows: Annotated[
        int, Option(min=10_000, metavar="COUNT", help="The impressions in the two days.")
    ] = 2_000_000,
) -> None:
    """Run the other commands on two days of a simulated log."""
    from .demo import demo

    demo(html, rows)
