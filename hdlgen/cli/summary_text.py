"""A build's summary, for people."""

from typing import Any

from hdlgen.errors import listed
from hdlgen.report.performance import performance_text

Summary = dict[str, Any]


def summary_text(summary: Summary) -> str:
    where = summary["scored_on"]
    caution = "" if where == "holdout" else ", which flatter it"
    parts = [
        "\n".join(summary["notes"]),
        "\n".join(summary.get("scorecard", [])),
        f"The simulated circuit on the {where}{caution}:\n{performance_text(summary['circuit'])}",
        "\n".join([*_float_lines(summary), *_unread_lines(summary)]),
        f"{size_line(summary)}\n{checks_line(summary)}",
    ]
    return "\n\n".join(part.rstrip("\n") for part in parts if part)


def size_line(summary: Summary) -> str:
    budget = "" if summary.get("max_gates") is None else f" of {summary['max_gates']:,} allowed"
    return f"Size: {summary['ands']:,} ANDs{budget}, {summary['levels']} levels, by {summary['method']}"


def checks_line(summary: Summary) -> str:
    checks = summary["checks"]
    proof = "proved" if checks["equivalence"] == "proved" else "NOT proved (out of time)"
    data = f"{checks['data_rows']:,} data rows and " if checks["data_rows"] else ""
    return (
        f"Checks: optimised AIG {proof} equal to its input; it matches the model on "
        f"{data}{checks['random_and_extreme_rows']:,} random and extreme rows"
    )


def _float_lines(summary: Summary) -> list[str]:
    if not (floats := summary.get("float")):
        return []
    if "agreement" not in summary:
        scores = f"mean absolute error {floats['mean_absolute_error']:.4g}"
    else:
        scores = (
            f"accuracy {floats['accuracy']:.1%}, balanced {floats['balanced_accuracy']:.1%}; "
            f"the circuit agrees with it on {summary['agreement']:.1%} of these rows"
        )
    return [f"Float reference ({floats['model']}): {scores}"]


def _unread_lines(summary: Summary) -> list[str]:
    unread = summary["unread_columns"]
    return [f"Columns never read ({len(unread)}): {listed(unread, 40)}"] if unread else []
