"""Call a method's learner."""

from pkgutil import resolve_name

from hdlgen.flow.methods import require_taken
from hdlgen.flow.options import BuildOptions
from hdlgen.learn.api import Learned, Task


def learn(task: Task, options: BuildOptions) -> Learned:
    for name in ("ranges", "text", "monotone"):
        if getattr(task, name):
            require_taken(options.method, name)
    return resolve_name(options.chosen.learner)(task, options.settings)
