import os
import signal
import threading

os.environ.setdefault("CELLNET_TRACEBACK", "full")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import pytest
from hypothesis import HealthCheck, settings

import cellnet as cn

settings.register_profile(
    "cellnet",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("cellnet")


@pytest.fixture(params=[cn.PYNATIVE_MODE, cn.GRAPH_MODE], ids=["eager", "graph"])
def mode(request):
    """Run the test once in each mode."""
    with cn.using_mode(request.param):
        yield request.param


@pytest.fixture
def graph_mode():
    with cn.using_mode(cn.GRAPH_MODE):
        yield


@pytest.fixture
def ctrl_c():
    """Have SIGINT raise `KeyboardInterrupt`, which it does not in a background job."""
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
