"""Find a circuit's columns in another file."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from hdlgen.circuit import ClassOutput, Output
from hdlgen.data.cells import Cells
from hdlgen.data.options import TableOptions
from hdlgen.data.spelling import loose
from hdlgen.data.table import Table
from hdlgen.errors import InputError, listed
from hdlgen.progress import log


def match_columns(
    table: Table, wanted: list[str], label: str | None, optional: Collection[str] = ()
) -> Table:
    """The table with the wanted columns under their wanted names.

    Names match in any order, case and spacing. Position counts only where one side has no names.
    A table with names may lack the `optional` ones.
    """
    spare = defaultdict(list)
    for name in table.columns.keys() - {*wanted, label}:
        spare[loose(name)].append(name)
    renames, absent = {}, []
    for name in (name for name in [*wanted, label] if name and name not in table.columns):
        if len(spare[loose(name)]) == 1:
            renames[spare[loose(name)].pop()] = name
        elif name != label:
            absent.append(name)
    numbered = wanted == [f"x{at}" for at in range(len(wanted))]
    if absent and (not table.named or (numbered and len(absent) == len(wanted))):
        renames = _by_position(table, wanted, label)
    elif absent := [name for name in absent if name not in optional]:
        raise InputError(
            f"{table.source} lacks columns that the circuit has: {listed(absent)}; "
            f"its own are {listed(table.columns)}"
        )
    columns = {renames.get(name, name): cells for name, cells in table.columns.items()}
    label = renames.get(table.label or "", table.label)
    labels = {renames.get(name, name): named for name, named in table.value_labels.items()}
    return replace(table, columns=columns, label=label, renamed=renames, value_labels=labels)


def find_label(table: Table, features: list[str], output: Output) -> str | None:
    """The label column: the one that was learned, or a spare last column if that had no name."""
    if output.column in table.columns:
        return output.column
    last = list(table.columns)[-1]
    if table.label or output.column is not None or last in features:
        return table.label
    if not isinstance(output, ClassOutput):
        return last if len(table.columns) == len(features) + 1 else None
    found = Cells(table, last, TableOptions()).categories(output.names)
    return last if found.isin(output.names).mean() > 0.5 else None


def _by_position(table: Table, wanted: list[str], label: str | None) -> dict[str, str]:
    known_label = label if table.named else table.label
    names = [name for name in table.columns if name != known_label]
    may_end_in_label = len(names) == len(table.columns) and not table.raw
    if len(names) - len(wanted) not in (0, int(may_end_in_label)):
        raise InputError(
            f"{table.source} has {len(names)} columns, which can't be matched by position to the "
            f"circuit's {len(wanted)} ({listed(wanted, 5)}); give them those names in a header"
        )
    if not table.raw:
        log.warning("%s: taking the columns by position as %s", table.source, listed(wanted, 5))
    return dict(zip(names, [*wanted, label or names[-1]], strict=False))
