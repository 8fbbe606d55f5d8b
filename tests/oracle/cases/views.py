"""Which results share memory with their input: a write to each shows in the input, or does not."""

from tests.oracle.harness import Case

SOURCES = ["x", "x[1:]", "x.T", "x[:, ::2]", "x[:, :2]", "x[:1].T"]
RESULTS = [
    "v.reshape(-1)",
    "v.view(v.shape[0], 1, -1)",
    "v.flatten(1)",
    "v.contiguous()",
    "v.broadcast_to((2,) + v.shape)",
    "v.chunk(2, 1)[-1].ravel()",
]
WRITE = "(lambda r: r.__setitem__((-1,) * r.ndim, 9))"

CASES = [
    Case(
        f"[({WRITE}((lambda v: {result})(source(x))), x)[1]"
        f" for source in [{', '.join(f'lambda x: {each}' for each in SOURCES)}]"
        " for x in [ops.zeros((2, 4))]]",
        grad=False,
    )
    for result in RESULTS
]
