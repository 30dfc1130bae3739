"""The front end of a converted model: registers that hold a whole window."""

from hdlgen.circuit import Builder, Encoding, NumberColumn
from hdlgen.circuit.blocks.streaming import Delay, WindowCounter
from hdlgen.circuit.front_builder import FrontEndBuilder
from hdlgen.circuit.front_end import Feature


def stored_window(channels: Encoding, length: int) -> Builder:
    """A builder whose ports are a window's samples, the oldest first, with the channels last."""
    front = FrontEndBuilder(channels)
    front.add("window", WindowCounter(length))
    lines = [front.add("samples", Delay(length=length), [at]) for at in range(len(channels.ports))]
    for position in range(length):
        for at, column in enumerate(channels.columns):
            assert isinstance(column, NumberColumn)
            feature = Feature(
                lines[at][length - 1 - position],
                meaning=f"sample {position} of {column.name}",
                channel=at,
                stream=at,
                during=(position, position + 1),
            )
            name = f"{column.port}_{position}"
            front.add_feature(name, feature, unit=column.step, offset=column.offset)
    return front.finish()
