"""Warn where an encoding gives many different values one code."""

from hdlgen.circuit import Circuit, NumberColumn
from hdlgen.circuit.columns import number_text
from hdlgen.data.dataset import Dataset
from hdlgen.data.scales import fullest_code, round_step
from hdlgen.errors import listed, option
from hdlgen.flow.options import BuildOptions
from hdlgen.progress import log

# One code must hold this many different values, and this share of the rows besides its commonest.
MANY_VALUES, LARGE_SHARE = 5, 0.15


def warn_of_shared_codes(circuit: Circuit, data: Dataset, options: BuildOptions) -> None:
    if circuit.front_end or data.image:
        return
    crowded = []
    for column in circuit.encoding.columns:
        if isinstance(column, NumberColumn):
            share, alike = fullest_code(column, column.numbers(data.features[column.name]))
            if share >= LARGE_SHARE and len(alike) >= MANY_VALUES:
                crowded.append((share, column, alike))
    if not crowded:
        return
    _, column, alike = max(crowded, key=lambda found: found[0])
    step = round_step((alike[-1] - alike[0]) / 256)
    ends = ":".join(map(number_text, (*column.seen, step)))
    remedy = f"a wider or finer range, such as {option('ranges')} {column.name}={ends}"
    if options.chosen.takes("quant"):
        remedy = f"a finer {option('quant')}, the column's logarithm, or {option('method', 'auto')}"
    others = [found[1].name for found in crowded if found[1] is not column]
    log.warning(
        "column %r: %d different values, from %g to %g, share one code, so the circuit can't tell "
        "them apart%s. Try %s",
        *(column.name, len(alike), alike[0], alike[-1]),
        f", and so it is in {listed(others, 4)}" * bool(others),
        remedy,
    )
