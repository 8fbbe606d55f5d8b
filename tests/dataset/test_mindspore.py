"""cellnet against results recorded from MindSpore 2.10 by tests/oracle/record_dataset.py."""

import json
from pathlib import Path

import numpy as np
import pytest

from cellnet import dataset
from tests.dataset.cases import cases, plain, write_files

RECORDED = json.loads(Path(__file__).with_name("mindspore_results.json").read_text())
# MindSpore computes these on 8-bit arrays with OpenCV, which rounds in its own way.
ROUNDED = (
    "Adjust",
    "GaussianBlur",
    "read_image alpha",
    "Resize",
    "RandomResizedCrop",
    "brightness",
    "contrast",
    "saturation",
    "RandomColor",
    "RandomSharpness",
)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    root = tmp_path_factory.mktemp("files")
    write_files(root)
    return cases(dataset, root)


def assert_same(got, wanted, levels):
    if isinstance(wanted, list):
        for ours, theirs in zip(got, wanted, strict=True):
            assert_same(ours, theirs, levels)
    elif isinstance(wanted, dict) and wanted["dtype"].startswith(("float", "uint8")):
        assert (got["dtype"], got["shape"]) == (wanted["dtype"], wanted["shape"])
        slack = levels if wanted["dtype"] == "uint8" else 1e-6
        np.testing.assert_allclose(got["values"], wanted["values"], rtol=1e-5, atol=slack)
    else:
        assert got == wanted


@pytest.mark.parametrize("name", RECORDED)
def test_matches_mindspore(programs, name):
    levels = 1 if name.startswith(ROUNDED) and not name.endswith("pil") else 0
    assert_same(plain(programs[name]()), RECORDED[name], levels)
