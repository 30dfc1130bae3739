"""A build's summary, for people."""

from typing import Any

from hdlgen.artifacts.saving import model_line
from hdlgen.artifacts.targets import TARGETS
from hdlgen.errors import listed
from hdlgen.formal.wording import COVERED, domain_lines
from hdlgen.report.costs import cost_lines, floor_lines, price_lines
from hdlgen.report.performance import performance_text
from hdlgen.report.risks import risk_text
from hdlgen.report.stability import stability_lines
from hdlgen.synth.folding import PROBE_ROWS
from hdlgen.synth.handshake import CLAIMS

Summary = dict[str, Any]

LONGEST_SCORECARD = 80
_PROVED = {"proved": "proved", "unproved": "NOT proved (out of time)"}
_VERDICTS = {
    "proved": "proved equal to",
    "unproved": "NOT proved (out of time) equal to",
    "simulated": "simulated against",
    "unchecked": "NOT checked against",
}


def summary_text(summary: Summary) -> str:
    where = summary["scored_on"]
    caution = "" if where == "holdout" else ", which flatter it"
    parts = [
        "\n".join(summary["notes"]),
        "\n".join([*_feature_lines(summary), *_scorecard_lines(summary)]),
        f"The simulated circuit on the {where}{caution}:\n{performance_text(summary['circuit'])}",
        risk_text(summary["circuit"], tables=False),
        "\n".join(stability_lines(summary["cross_validation"]))
        if "cross_validation" in summary
        else "",
        "\n".join(
            [
                *_recall_lines(summary),
                *price_lines(summary),
                *_float_lines(summary),
                *_unread_lines(summary),
            ]
        ),
        "\n".join(_guarantee_lines(summary)),
        f"{size_line(summary)}\n{checks_line(summary)}",
    ]
    return "\n\n".join(part.rstrip("\n") for part in parts if part)


def size_line(summary: Summary) -> str:
    budget = "" if summary.get("max_gates") is None else f" of {summary['max_gates']:,} allowed"
    sizes = []
    if "gates" in summary:
        parts = "{ands:,} ANDs, and {flip_flops:,} flip-flops at 6 each".format(**summary)
        sizes.append(f"{summary['gates']:,} gates{budget} ({parts}), {summary['levels']} levels")
    elif "ands" in summary:
        sizes.append(f"{summary['ands']:,} ANDs{budget}, {summary['levels']} levels")
    if "luts" in summary:
        sizes.append(_lut_size(summary))
    if "cycles" in summary:
        folded = "folded, {cycles:,} cycles for a row and {memory_bits:,} bits of memory"
        sizes.append(folded.format(**summary))
    if "tinytapeout" in summary:
        sizes.append(
            "about {tiles} Tiny Tapeout tiles (no layout was run)".format(**summary["tinytapeout"])
        )
    return f"Size: {'; '.join(sizes) or 'not synthesised'}, by {summary['method']}"


def _lut_size(summary: Summary) -> str:
    budget = "" if summary.get("max_luts") is None else f" of {summary['max_luts']:,} allowed"
    return "{luts:,} LUTs{0}, of {lut_inputs} inputs, {lut_levels} deep".format(budget, **summary)


def checks_line(summary: Summary) -> str:
    checks = summary["checks"]
    parts = [_unrolled_checks(checks)] if "equivalence" in checks else []
    parts += [
        f"{_PROVED[checks[key]]} that {claim}" for key, claim in CLAIMS.items() if key in checks
    ]
    if "folded" in checks:
        data = f"{checks['folded_rows']:,} data rows and " if "folded_rows" in checks else ""
        parts.append(
            f"folded.v was simulated, NOT proved: it matches the model on {data}{PROBE_ROWS} "
            "random and extreme rows"
        )
    if "c" in checks and "equivalence" not in checks:
        parts.append(f"circuit.c {_VERDICTS[checks['c']]} the model")
    return f"Checks: {'; '.join(parts)}"


def _unrolled_checks(checks: Summary) -> str:
    proof = "proved" if checks["equivalence"] == "proved" else "NOT proved (out of time)"
    files = "".join(
        f"; {target.files[0]} {_VERDICTS[checks[name]]} it"
        for name, target in TARGETS.items()
        if name in checks and name != "folded"
    )
    data = f"{checks['data_rows']:,} data rows and " if checks["data_rows"] else ""
    return (
        f"optimised AIG {proof} equal to its input; it matches the model on "
        f"{data}{checks['random_and_extreme_rows']:,} random and extreme rows{files}"
    )


def _feature_lines(summary: Summary) -> list[str]:
    features = summary.get("features", []) if "gates" in summary else []
    lines = ["  {name}: {meaning} ({values})".format(**feature) for feature in features]
    return lines and ["Features:", *lines]


def _scorecard_lines(summary: Summary) -> list[str]:
    lines = summary.get("scorecard", [])
    if len(lines) <= LONGEST_SCORECARD:
        return lines and [*lines, model_line(summary["model"])]
    return [*lines[:10], f"  ... and {len(lines) - 10:,} more lines, in scorecard.txt"]


def _recall_lines(summary: Summary) -> list[str]:
    floors = summary.get("min_recall", {}).values()
    is_left_to_chance = any(not found["asked_confidence"] for found in floors)
    return floor_lines(summary) + ["--confidence sets that probability."] * is_left_to_chance


def _guarantee_lines(summary: Summary) -> list[str]:
    lines = []
    where = "the final AIG" if "ands" in summary else "the rules' logic, whatever the model answers"
    for proof in summary.get("guarantees", []):
        lines += [f"Proved on {where}: {proof['claim']}", *(f"  {n}" for n in proof["notes"])]
    if lines:
        lines += [COVERED, *domain_lines(summary["guarantees"][0]["domain"])]
    return lines + cost_lines(summary)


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
    name = "Trained machine" if "tsetlin" in summary else f"Float reference ({floats['model']})"
    return [f"{name}: {scores}"]


def _unread_lines(summary: Summary) -> list[str]:
    unread = summary["unread_columns"]
    return [f"Columns never read ({len(unread)}): {listed(unread, 40)}"] if unread else []
