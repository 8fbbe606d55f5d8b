"""Second names and methods whose keywords are not those of their op."""

CASES = [
    "ops.arcsin(x=t([0.5, -0.25])), ops.floormod(x=f(3), y=t([0.7]))",
    "ops.tensor_div(x=f(2), y=f(2))",
    "ops.subtract(f(2), f(2), alpha=2), ops.subtract(i(2), i(2)), ops.bessel_i0(x=f(2))",
    "f(2).multiply(value=3), f(2, 3).softmax(0, ms.float32), f(2).approximate_equal(other=f(2))",
    "ops.cond(t([[1.0, 2], [3, 5]])), ops.cond(A=t([[1.0, 2], [3, 5]]), p='fro')",
    "t(ops.scalar_sub(x=5, y=2)), t(ops.shape_mul(input_data=(2, 3))), ops.deepcopy(input_x=f(2))",
]
