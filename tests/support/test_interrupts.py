import signal
from contextlib import suppress

import pytest

from cellnet.support.interrupts import interrupts_delayed


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_comes_at_the_end_of_the_block_however_that_ends(fails):
    reached = []
    with pytest.raises(KeyboardInterrupt), suppress(LookupError), interrupts_delayed():
        signal.raise_signal(signal.SIGINT)
        reached.append("the end")
        if fails:
            raise LookupError
    assert reached == ["the end"]
