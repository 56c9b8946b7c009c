import numpy as np
import pytest


@pytest.fixture
def value_of(emulate):
    """The value of an expression, as a long. `head` stands before the kernel."""

    def evaluate(expression, head="", **keys):
        result = emulate(
            f"{head}\nkernel void k(global long *out) {{ *out = {expression}; }}",
            out=np.zeros(1, np.int64),
            **keys,
        )
        assert result.seen == []
        return int(result.out[0])

    return evaluate
