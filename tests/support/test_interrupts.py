import signal
import threading
from contextlib import suppress

import pytest

from cellnet.support.interrupts import interrupts_delayed


@pytest.mark.parametrize("fails", [False, True])
def test_ctrl_c_comes_at_the_end_of_the_block_however_that_ends(fails):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    reached = []
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), suppress(LookupError), interrupts_delayed():
            signal.raise_signal(signal.SIGINT)
            reached.append("the end")
            if fails:
                raise LookupError
    finally:
        signal.signal(signal.SIGINT, previous)
    assert reached == ["the end"]
