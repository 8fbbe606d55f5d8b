"""Who is timed. Each module here is imported only in its own worker process, and provides:

- ``training(problem, compiled, device)``, ``inference(...)`` and ``decoding(...)``, which return
  a function of no arguments that does the work on the next batch, waits until it is finished,
  and returns the loss or logits;
- ``to_numpy(result)``;
- ``peak_gpu_bytes()``.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Library:
    """One column of the results.

    Args:
        package: What must be installed; also the name that ``--python`` takes.
        module: The file here that holds the models.
        role: Only a ``"peer"`` can be the fastest peer library.
        compiled: False for the eager one of a library's two modes.
        no_gpu: Why it cannot run on a GPU, if so.
    """

    package: str
    module: str
    role: Literal["cellnet", "baseline", "peer"] = "peer"
    compiled: bool = True
    no_gpu: str = ""


_MINDSPORE_NO_GPU = "MindSpore's PyPI build does not run on current CUDA"

LIBRARIES = {
    "cellnet-graph": Library("cellnet", "cells", "cellnet"),
    "cellnet-eager": Library("cellnet", "cells", "cellnet", compiled=False),
    "jax": Library("jax", "plain_jax", "baseline"),
    "torch-eager": Library("torch", "pytorch", compiled=False),
    "torch-compiled": Library("torch", "pytorch"),
    "mindspore-graph": Library("mindspore", "cells", no_gpu=_MINDSPORE_NO_GPU),
    "mindspore-pynative": Library("mindspore", "cells", compiled=False, no_gpu=_MINDSPORE_NO_GPU),
    "flax": Library("flax", "flax_nnx"),
    "equinox": Library("equinox", "equinox_modules"),
    "keras": Library("keras", "keras_layers"),
}
