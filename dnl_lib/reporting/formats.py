"""One table of results as Markdown or LaTeX. Labels always stay text."""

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
        for name, figures in (("published", published), (source, measured)):
            if figures:
                lines.append([str(label), name, *(figures.get(column, "–") for column in columns)])
    return [["Method", "Source", *columns], *lines]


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


def latex_table(cells: pd.DataFrame, caption: str) -> str:
    def text(value: str) -> str:
        return value.translate(str.maketrans(_LATEX))

    header, *body = (" & ".join(map(text, line)) + r" \\" for line in layout(cells))
    caveat = (
        "" if cells.comparable.any() else " Our rows are not comparable with the published ones."
    )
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
