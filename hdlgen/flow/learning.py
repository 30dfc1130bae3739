"""Call a method's learner."""

from pkgutil import resolve_name

from hdlgen.flow.methods import require_taken
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.shared_codes import warn_of_shared_codes
from hdlgen.flow.wide_tables import is_wide, learn_from_few
from hdlgen.learn.api import Learned, Task


def learn(task: Task, options: BuildOptions) -> Learned:
    for name in ("ranges", "text", "monotone"):
        if getattr(task, name):
            require_taken(options.method, name)

    def learner(task: Task) -> Learned:
        learned = resolve_name(options.chosen.learner)(task, options.settings)
        warn_of_shared_codes(learned.circuit, task.data, options)
        return learned

    # The paper's routes are kept as published, and a Tsetlin machine is made for many inputs.
    if is_wide(task) and not (options.chosen.takes("network") or options.method == "tsetlin"):
        return learn_from_few(task, learner)
    return learner(task)
