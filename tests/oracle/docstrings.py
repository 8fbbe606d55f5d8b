"""Run the examples in the installed MindSpore's docstrings on MindSpore and on cellnet.

    python -m tests.oracle.docstrings list CACHE
    MINDSPORE_PYTHON -m tests.oracle.docstrings record CACHE [PATTERN]
    python -m tests.oracle.docstrings compare CACHE [PATTERN]

`CACHE` is a folder outside the repository, and `PATTERN` a regular expression for the names.
What an example prints is compared as values: dtype, shape and elements. Examples that MindSpore
cannot run on this CPU, that are random or that reach other machines are left out. Both commands
go on where they stopped; `compare` runs again those that disagreed, or with `--again` all.
"""

import builtins
import contextlib
import doctest
import importlib
import inspect
import json
import multiprocessing
import os
import re
import runpy
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from tests.oracle.public_names import NAMESPACES, public_names, resolve

OUTSIDE = re.compile(
    r"communication|parallel|distributed|download|https?:|msrun|mpirun|/path/to|rofiler"
)
SEEDED = re.compile(r"[sS]eed\d? ?=|seed\(|Generator\(|randperm")
TOLERANCES = {"float16": 5e-3, "bfloat16": 2e-2}
SECONDS = 20
FAILED = {"skipped": "MindSpore fails"}


def script_of(member):
    """Join a docstring's examples into a program that prints what the prompt would show."""
    text = inspect.getdoc(member)
    platforms = re.search(r"Supported Platforms:\s+(``.*)", text)
    if platforms and "CPU" not in platforms[1]:
        return None
    lines = []
    try:
        examples = doctest.DocTestParser().get_examples(text)
    except ValueError:
        return None
    for example in examples:
        source = example.source
        with contextlib.suppress(SyntaxError):
            compile(source, "example", "eval")
            source = f"_show(\n{source})\n" if example.want else source
        lines.append(source)
    # Inputs get a stream of their own, since MindSpore's initializers draw from NumPy's.
    script = re.sub(r"\bnp\.random\.(?!default_rng|RandomState)", "_inputs.", "".join(lines))
    return script if script and not OUTSIDE.search(script) else None


def describe(library, value):
    """Reduce a printed value to JSON."""
    if isinstance(value, tuple | list):
        return [describe(library, each) for each in value]
    if isinstance(value, dict):
        return [[str(key), describe(library, each)] for key, each in value.items()]
    if isinstance(value, library.Tensor):
        dtype = str(value.dtype).lower()
        array = (value.astype(library.float32) if dtype == "bfloat16" else value).asnumpy()
    elif isinstance(value, np.ndarray | np.number | np.bool_ | bool | int | float | complex):
        array = np.asarray(value)
        dtype = f"host {array.dtype.kind}"
    elif isinstance(value, str | np.dtype | library.dtype.Type):
        return " ".join(str(value).lower().split())
    else:
        return None if value is None else "an object"
    flat = array.ravel()[:4096]
    values = np.stack([flat.real, flat.imag]).ravel() if flat.dtype.kind == "c" else flat
    return {"dtype": dtype, "shape": list(array.shape), "values": values.tolist()}


def run(script, seed=1):
    """Return what a script prints, with `mindspore` as whichever library answers to that name."""
    library, printed = importlib.import_module("mindspore"), []

    def show(*values, **options):
        printed.extend(describe(library, each) for each in values if each is not None)

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("example.py").write_text(script)
        library.set_seed(seed)
        np.random.seed(seed - 1)
        builtins._show, builtins._inputs = show, np.random.RandomState(0)
        try:
            runpy.run_path(str(Path("example.py").resolve()), {"print": show}, "__main__")
        finally:
            library.set_context(mode=library.PYNATIVE_MODE)
    return printed


def difference(expected, found):
    """Say how two descriptions differ, if they do."""
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return next(filter(None, map(difference, expected, found)), None)
    if isinstance(expected, dict) and isinstance(found, dict):
        for key in ("shape", "dtype"):
            if expected[key] != found[key]:
                return f"{key} {found[key]}, not {expected[key]}"
        tolerance = TOLERANCES.get(expected["dtype"], 1e-4)
        expected, found = expected["values"], found["values"]
        if np.allclose(found, expected, tolerance, tolerance, equal_nan=True):
            return None
    return None if expected == found else f"{found!s:.110}, not {expected!s:.110}"


def record_some(todo, cache, progress):
    """Record until two in a row fail, as one failure can spoil MindSpore's next result."""
    failed = False
    for path, script in todo:
        file = cache / f"{path}.json"
        progress.send(None if failed else file)  # the one to blame, if this process ends now
        try:
            printed = run(script)
            is_random = SEEDED.search(script) or difference(printed, run(script, 2))
            outcome = {"skipped": "random"} if is_random else {"script": script, "printed": printed}
        except Exception:
            if failed:
                return
            outcome = FAILED
        failed = outcome is FAILED
        file.write_text(json.dumps(outcome))


def record(cache, pattern):
    ours = set((cache / "names.txt").read_text().split())
    scripts = [
        (path, script)
        for _, path, member in public_names()
        if path in ours and re.search(pattern, path) and (script := script_of(member))
    ]
    context = multiprocessing.get_context("fork")
    while todo := [each for each in scripts if not (cache / f"{each[0]}.json").exists()]:
        heard, progress = context.Pipe(duplex=False)
        worker = context.Process(target=record_some, args=(todo, cache, progress))
        worker.start()
        progress.close()
        with contextlib.suppress(EOFError):
            while heard.poll(SECONDS):
                blamed = heard.recv()
        worker.kill()
        worker.join()
        if blamed and not blamed.exists():
            blamed.write_text(json.dumps(FAILED))


def list_names(cache):
    spaces = [(space, dir(resolve("cellnet", space))) for space in NAMESPACES]
    paths = [f"{space}.{name}".lstrip(".") for space, names in spaces for name in names]
    (cache / "names.txt").write_text("\n".join(paths))


def compare(cache, pattern, again):
    importlib.import_module("cellnet").compat.install()
    warnings.simplefilter("ignore")
    agreed = count = 0
    for file in sorted(cache.glob("*.json")):
        outcome, mark = json.loads(file.read_text()), file.with_suffix(".agrees")
        if "skipped" in outcome or not re.search(pattern, file.stem):
            continue
        if resolve("cellnet", file.stem) is None:
            continue
        count += 1
        if again or not mark.exists():
            mark.unlink(missing_ok=True)
            try:
                problem = difference(outcome["printed"], run(outcome["script"]))
            except Exception as error:
                problem = f"{type(error).__name__}: {error!s:.200}"
            if problem:
                print(f"{file.stem}: {problem}", flush=True)
                continue
            mark.touch()
        agreed += 1
    print(f"{agreed} of {count} agree ({agreed / max(count, 1):.1%}).")
    return agreed >= 0.98 * count


if __name__ == "__main__":
    command, folder, *patterns = [each for each in sys.argv[1:] if each != "--again"]
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)  # some examples write where MindSpore was imported
    if command == "list":
        list_names(folder)
    elif command == "record":
        record(folder, "|".join(patterns))
    else:
        sys.exit(not compare(folder, "|".join(patterns), "--again" in sys.argv))
