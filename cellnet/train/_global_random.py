"""NumPy's and Python's global random generators, from which users' data and callbacks draw."""

import json
import random
from typing import Any, NewType

import numpy as np

GeneratorStates = NewType("GeneratorStates", str)


def generator_states() -> GeneratorStates:
    """Return both states, as JSON."""
    states = np.random.get_state(legacy=False), random.getstate()
    return GeneratorStates(json.dumps(states, default=np.ndarray.tolist))


def set_generator_states(states: GeneratorStates) -> None:
    """Go back to states from `generator_states`."""
    _put(states, np.random, random)


def checked_states(states: Any) -> GeneratorStates:
    """Return states that came from a file, or raise as setting them would."""
    kind = getattr(np.random, np.random.get_state(legacy=False)["bit_generator"])
    _put(states, np.random.RandomState(kind(0)), random.Random())
    return GeneratorStates(states)


def _put(states: str, numpy_generator: Any, python_generator: Any) -> None:
    of_numpy, (version, words, spare) = json.loads(states)
    if not 0 <= of_numpy["state"].get("pos", 0) <= 624:  # NumPy would read outside its state
        raise ValueError("The position is out of range.")
    numpy_generator.set_state(of_numpy)
    python_generator.setstate((version, tuple(words), spare))
