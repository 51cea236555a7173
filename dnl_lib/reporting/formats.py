"""Results as Markdown or LaTeX. Labels always stay text."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from dnl_lib.reporting.definitions import ANGLES, PERCENTAGES

_LATEX = {symbol: f"\\{symbol}" for symbol in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "δ": r"$\delta$",
    "≠": r"$\neq$",
}


class Text(str):
    """Markdown that a notebook renders."""

    def _repr_markdown_(self) -> str:
        return str(self)


def number(value: float, key: str, sign: str = "") -> str:
    return f"{value:{sign}.{1 if key in PERCENTAGES + ANGLES else 3}f}"


def with_interval(value: float, low: float, high: float, key: str, sign: str = "") -> str:
    bounds = "" if pd.isna(low) else f" ({number(low, key, sign)}, {number(high, key, sign)})"
    return number(value, key, sign) + bounds


def layout(cells: pd.DataFrame) -> list[list[str]]:
    """A header, then for each row a line of our figures and one of the published ones."""
    ours = cells[cells.note != "published figure only"]
    columns, lines = list(dict.fromkeys([*ours.column, *cells.column])), []
    for label, row in cells.groupby("row", sort=False):
        measured, published = {}, {}
        for cell in row.to_dict("records"):
            if pd.notna(cell["measured"]):
                measured[cell["column"]] = with_interval(
                    cell["measured"], cell["low"], cell["high"], cell["metric"]
                )
            elif cell["note"].startswith("not run"):
                measured[cell["column"]] = "not run"
            if cell["published"]:
                published[cell["column"]] = cell["published"]
        source = "ours, generated" if row.note.str.contains("generated").any() else "ours"
        for name, figures in (("published", published), (_marked(source, row), measured)):
            if figures:
                lines.append([str(label), name, *(figures.get(column, "–") for column in columns)])
    return [["Method", "Source", *columns], *lines]


def _marked(text: str, rows: pd.DataFrame) -> str:
    """The text, and what is outdated about the scores behind it."""
    return f"{text} ({causes})" if (causes := ", ".join(sorted(set(rows.stale) - {""}))) else text


def escape(text: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~]", r"\\\g<0>", str(text))


def markdown(lines: Iterable[Sequence[object]]) -> str:
    header, *body = ([escape(cell) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *body])


def markdown_table(cells: pd.DataFrame) -> str:
    """The table with our figures in bold, and under it each row's budget and caveats."""
    table = "\n".join(
        re.sub(r"(?<=\| )(\d+\.\d+)( \([^|]*\))?(?= \|)", _emphasised, line)
        if " | ours" in line
        else line
        for line in markdown(layout(cells)).splitlines()
    )
    notes = cells[cells.note != "published figure only"].groupby("note", sort=False).row.unique()
    return "\n".join(
        [
            table,
            "",
            *(f"- **{escape(' / '.join(rows))}**: {escape(note)}." for note, rows in notes.items()),
        ]
    )


def _emphasised(figure: re.Match[str]) -> str:
    return f"**{figure[1]}**" + (figure[2] or "").replace(", ", ",\N{NO-BREAK SPACE}")


def differences(gaps: pd.DataFrame, table: str) -> Text:
    if gaps.empty:
        return Text(f"{table} has no paired differences: no two rows share enough test scenes.")
    lines = [[f"{table}, paired difference", *gaps.column.unique()]]
    for (row, minus), group in gaps.groupby(["row", "minus"], sort=False):
        figures = group[["difference", "low", "high", "metric"]].to_numpy()
        shown = [with_interval(gap, low, high, key, "+") for gap, low, high, key in figures]
        lines.append([_marked(f"{row} − {minus}", group), *shown])
    return Text(markdown(lines))


def verdicts(tests: pd.DataFrame) -> Text:
    lines = [["Claim", "Source", "Verdict"]]
    for claim, parts in tests.groupby("claim", sort=False):
        lines.append(
            [str(claim), parts.source.iloc[0], _marked(parts.claim_verdict.iloc[0], parts)]
        )
    return Text(markdown(lines))


def evidence(tests: pd.DataFrame) -> Text:
    relations = {"beats": "beats", "matches": "is within {:g} of", "keeps": "loses at most {:g} to"}
    lines, shown = [["Claim", "Comparison", "Metric", "Gain (95%)", "Seed noise", "Verdict"]], ""
    for test in tests.to_dict("records"):
        key, noise = test["metric"].split(".")[1], test["seed_spread"]
        comparison = (
            f"{test['run']} {relations[test['relation']].format(test['margin'])} {test['other']}"
        )
        gain = (
            "–"
            if pd.isna(test["gain"])
            else with_interval(test["gain"], test["low"], test["high"], key, "+")
        )
        line = [test["claim"] * (test["claim"] != shown), comparison, key.replace("_", " "), gain]
        line += ["–" if pd.isna(noise) else number(noise, key)]
        lines.append([*line, test["verdict"] + f" ({test['stale']})" * bool(test["stale"])])
        shown = test["claim"]
    return Text(markdown(lines))


def latex_table(cells: pd.DataFrame, caption: str) -> str:
    def text(value: str) -> str:
        return value.translate(str.maketrans(_LATEX))

    header, *body = (" & ".join(map(text, line)) + r" \\" for line in layout(cells))
    ours = cells.comparable[cells.measured.notna()]
    whose = "Some of our" if ours.any() else "Our"
    caveat = "" if ours.all() else f" {whose} figures are not comparable with the published ones."
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}. Budgets and caveats are in the CSV file.",
            r"\begin{table*}",
            rf"\caption{{{text(caption)}, with 95\% intervals.{caveat}}}",
            r"\resizebox{\linewidth}{!}{",
            rf"\begin{{tabular}}{{ll{'r' * cells.column.nunique()}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            "\\end{table*}\n",
        ]
    )
