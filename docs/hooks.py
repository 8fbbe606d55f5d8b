"""MkDocs hooks that add the README, the files that pages link to, and the API reference."""

import importlib
import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.plugins import get_plugin_logger
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
ROOT_PAGES = ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")

# Public modules export each other's names, so each page shows those defined in certain places.
REFERENCE = {
    "cellnet": r"core\.(?!dispatch)|graph|transforms\.(?!control)|debug|ops\._(construction|ufunc)"
    r"|train\._summary|parallel\._context",
    "cellnet.nn": r"nn",
    "cellnet.nn.probability.distribution": r"nn",
    "cellnet.ops": r"ops|transforms\.control|core\.dispatch|compat\.(\w*operators|respelled)",
    "cellnet.initializers": r"initializers",
    "cellnet.common.initializer": r"initializers",
    "cellnet.train": r"train",
    "cellnet.amp": r"amp",
    "cellnet.dataset": r"dataset\._",
    "cellnet.dataset.audio": r"dataset",
    "cellnet.dataset.config": r"dataset",
    "cellnet.dataset.text": r"dataset",
    "cellnet.dataset.transforms": r"dataset",
    "cellnet.dataset.vision": r"dataset",
    "cellnet.experimental.optim": r"experimental",
    "cellnet.experimental.optim.lr_scheduler": r"experimental",
    "cellnet.static": r"static",
    "cellnet.parallel": r"parallel",
    "cellnet.communication": r"parallel",
}

INHERITED = "inherited_members: true"  # from private bases
OPTIONS = {
    "cellnet.nn.Cell": INHERITED,
    "cellnet.nn.probability.distribution.Normal": INHERITED,
    "cellnet.dataset.Dataset": INHERITED,
    # Its arguments are those of `__new__`, and its methods are for cellnet's own use.
    "cellnet.parallel.Mesh": "docstring_options: {warnings: false}, members: false",
}

log = get_plugin_logger("reference")


def on_config(config: Any) -> None:
    pages = [{module: f"api/{module}.md"} for module in REFERENCE]
    config.nav.append({"API reference": pages})


def on_files(files: Files, config: Any) -> None:
    pages = {page: (ROOT / page).read_text("utf-8").replace("](docs/", "](") for page in ROOT_PAGES}
    pages |= {f"api/{module}.md": "\n\n".join(reference(module)) for module in REFERENCE}
    manual = "".join(page.content_string for page in files.documentation_pages())
    for path in set(re.findall(r"\]\(\.\./([^)#]+)", manual)) - pages.keys():
        pages[path] = (ROOT / path).read_text("utf-8").replace("](../docs/", "](../")
    for path, text in pages.items():
        files.append(File.generated(config, path, content=text))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    return markdown if page.file.generated_by else markdown.replace("](../", "](")


def reference(name: str) -> Iterator[str]:
    """Yield the paragraphs of a module's page, with a section for each file that defines names."""
    module = importlib.import_module(name)
    sections = defaultdict(dict)
    for member in getattr(module, "__all__", None) or dir(module):
        value = inspect.unwrap(getattr(module, member))
        home = getattr(value, "__module__", "").partition("cellnet.")[2]
        if member[0] != "_" and callable(value) and re.match(REFERENCE[name], home):
            sections[home][member] = value
    yield from (f"# {name}", inspect.getdoc(module))
    for home in sorted(sections, key=lambda home: (home.startswith("compat"), home)):
        title = home.rpartition(".")[2].replace("_", " ").strip()
        yield f"## Operators: {title}" if home.startswith("compat") else f"## {title.capitalize()}"
        if home.startswith("compat"):
            yield table(module, sections[home])
            continue
        others = [each for each, value in sections[home].items() if not is_written(each, value)]
        for member, value in sections[home].items():
            if member not in others:
                yield from entry(f"{name}.{member}", value)
        if others:
            yield from ("Other names and forms:", table(module, others))


def is_written(name: str, value: Any) -> bool:
    """Whether this has a `def` or `class` of its own, which is all that mkdocstrings reads."""
    source = inspect.getsource(inspect.getmodule(value))
    return re.search(rf"^(def|class) {name}\b", source, re.MULTILINE) is not None


def entry(path: str, value: Any) -> Iterator[str]:
    summary(path, value)
    yield f"::: {path}\n    options: {{{OPTIONS.get(path, '')}}}"
    if path == "cellnet.Tensor":
        installed = importlib.import_module("cellnet.ops._methods").TensorMethods
        yield "#### Methods that compute"
        yield table(value, [name for name in dir(installed) if name[0] != "_"])


def table(owner: Any, names: Any) -> str:
    rows = ["| Name | What it is |", "|---|---|"]
    for name in names:
        value = getattr(owner, name)
        text = summary(f"{owner.__name__}.{name}", value).replace("|", "\N{DIVIDES}")
        rows.append(f"| `{name}{arguments(value)}` | {text} |")
    return "\n".join(rows)


def arguments(value: Any) -> str:
    if not callable(value):
        return ""
    parameters = inspect.signature(value).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def summary(path: str, value: Any) -> str:
    """Return a docstring's first paragraph. A missing one fails the build."""
    if not value.__doc__:
        log.warning(f"{path} has no docstring.")
    return " ".join((value.__doc__ or "").partition("\n\n")[0].split())
