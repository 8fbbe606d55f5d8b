"""Record MindSpore's results for tests/dataset/cases.py.

Run it from the repository's root, in an environment with MindSpore 2.10 and Pillow:

    python -m tests.oracle.record_dataset
"""

import json
import tempfile
from pathlib import Path

import mindspore.dataset
import mindspore.dataset.audio
import mindspore.dataset.text
import mindspore.dataset.transforms
import mindspore.dataset.vision

from tests.dataset.cases import cases, plain, write_files

FIXTURE = Path(__file__).parents[1] / "dataset" / "mindspore_results.json"


def main():
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder))
        lines = [
            f"{json.dumps(name)}:{json.dumps(plain(case()), separators=(',', ':'))}"
            for name, case in cases(mindspore.dataset, Path(folder)).items()
        ]
    FIXTURE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
