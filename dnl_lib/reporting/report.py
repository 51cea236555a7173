"""The replication report: README.md, and one HTML page that needs nothing else."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader
from markdown_it import MarkdownIt
from matplotlib import pyplot

from dnl_lib.files import atomic, write_text
from dnl_lib.reporting import charts
from dnl_lib.reporting.formats import escape, markdown
from dnl_lib.reporting.results import GENERATED, Results


def write_report(results: Results) -> Path:
    project, plots = results.project, {}
    for name, chart in {"published": charts.against_published, "scales": charts.scales}.items():
        figure, plots[name] = chart(results), project.reports / "plots" / f"{name}.png"
        with atomic(plots[name]) as scratch:
            figure.savefig(scratch, format="png", dpi=110, metadata={"Software": None})
        pyplot.close(figure)

    runs = results.runs
    shown = ["run", "dataset", "frames", "steps", "batch", "seconds", "hardware", "commit", "stale"]
    templates = Environment(
        loader=PackageLoader("dnl_lib", "reporting"), keep_trailing_newline=True, trim_blocks=True
    )
    text = templates.get_template("report.md.j2").render(
        results=results,
        profile=escape(project.name),
        warning=GENERATED if project.profile.generated else "",
        measured=results.cells.dropna(subset="measured"),
        verdicts=results.tests().drop_duplicates("claim").claim_verdict.value_counts(),
        runs=markdown([[key.capitalize() for key in shown], *runs[shown].to_numpy().tolist()]),
        minutes=round(runs.seconds.sum() / 60),
        sources=results.records.copies(),
        departures=_departures(results),
        escape=escape,
    )
    write_text(project.reports / "README.md", text)

    body = MarkdownIt("commonmark", {"html": False}).enable("table").render(text)
    for name, path in plots.items():
        inline = f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
        body = body.replace(f'src="plots/{name}.png"', f'src="{inline}"')
    page = templates.get_template("report.html.j2").render(profile=project.name, body=body)
    write_text(project.reports / "report.html", page)
    return project.reports / "report.html"


def _departures(results: Results) -> str:
    """Each departure once, with the runs that share it."""
    runs = results.runs[results.runs.departures != ""]
    each = runs.assign(departure=runs.departures.str.split("; ")).explode("departure")
    sharers = each.groupby("departure").run.agg(", ".join).reset_index()
    grouped = sharers.groupby("run", sort=False).departure.agg("; ".join)
    return markdown(
        [["Settings", "Runs"], *([settings, names] for names, settings in grouped.items())]
    )
