"""The public names of MindSpore that the coverage page and the docstring examples go through."""

import importlib
import inspect

NAMESPACES = (
    "",
    "Tensor",
    "Parameter",
    "nn.Cell",
    "nn",
    "ops",
    "amp",
    "common.initializer",
    "numpy",
    "mint",
    "mint.nn",
    "mint.nn.functional",
    "experimental.optim",
    "experimental.optim.lr_scheduler",
    "nn.probability.distribution",
    "dataset",
    "dataset.transforms",
    "dataset.vision",
    "dataset.audio",
    "dataset.text",
)
_NOT_IMPORTED = ("dataset.audio", "experimental.optim", "nn.probability.distribution")


def resolve(package, path):
    """Return the object at a dotted path below a package, or None."""
    found = importlib.import_module(package)
    for late in filter(path.startswith, _NOT_IMPORTED):
        importlib.import_module(f"{package}.{late}")
    for part in filter(None, path.split(".")):
        try:
            found = getattr(found, part)
        except (AttributeError, ImportError):
            return None
    return found


def public_names():
    """Yield `(namespace, path, object)` for each documented name of the installed MindSpore."""
    for space in NAMESPACES:
        holder = resolve("mindspore", space)
        inherited = dir(resolve("mindspore", "Tensor")) if space == "Parameter" else ()
        for name in holder.__all__ if space in ("amp", "common.initializer") else dir(holder):
            member = getattr(holder, name, None)
            documented = callable(member) or isinstance(member, property)
            if name[0] != "_" and name not in inherited and documented and inspect.getdoc(member):
                yield space, f"{space}.{name}".lstrip("."), member
