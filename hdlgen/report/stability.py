"""A cross-validation's result, in words."""

from typing import Any

from hdlgen.report.performance import aligned

MOST_COLUMNS, MOST_THRESHOLDS = 30, 6
_NAMES = {"auc": "AUC", "brier": "Brier score", "ands": "ANDs", "luts": "LUTs"}


def spread_rows(found: dict[str, Any]) -> list[list[str]]:
    """A header, and a row for each figure."""
    rows = [["", "mean", "SD", "lowest", "highest"]]
    for key, spread in found["spread"].items():
        is_recall = key.startswith("recall of ")
        is_share = is_recall or key.endswith("accuracy")
        style = ".1%" if is_share else ".3f" if key in ("auc", "brier") else ",.4g"
        name = key if is_recall else _NAMES.get(key, key.replace("_", " "))
        rows.append([name, *(format(value, style).replace("%", " %") for value in spread.values())])
    return rows


def choice_rows(found: dict[str, Any]) -> list[tuple[str, int, str]]:
    """Each column, the number of folds that read it, and their commonest tests of it."""
    rows = []
    for name, count in list(found["columns"].items())[:MOST_COLUMNS]:
        tests = [f"{test} ({folds})" for test, folds in found["thresholds"][name].items()]
        rest = [f"{len(tests) - MOST_THRESHOLDS} more"] * (len(tests) > MOST_THRESHOLDS)
        rows.append((name, count, "; ".join(tests[:MOST_THRESHOLDS] + rest)))
    return rows


def stability_lines(found: dict[str, Any]) -> list[str]:
    folds, choices, refused = len(found["folds"]), choice_rows(found), found["refused"]
    lines = [
        f"The whole build repeated in {folds + len(refused)} folds, each scored on the rows that "
        "it left out:"
    ]
    lines += ["  Fold {fold} was refused, and is left out: {reason}".format(**x) for x in refused]
    lines += [f"  {line}" for line in aligned(spread_rows(found))]
    lines.append(f"How many of the {folds} folds chose each column, and each test of it:")
    heads = aligned([[name, str(count)] for name, count, _ in choices]) if choices else []
    lines += [f"  {head}  {row[2]}".rstrip() for head, row in zip(heads, choices, strict=True)]
    rest = len(found["columns"]) - len(choices)
    return lines + [f"  and {rest:,} more columns, which summary.json lists"] * (rest > 0)
