from tests.oracle.cases.operators import values
from tests.oracle.harness import Case

OPTIM = "__import__(ms.__name__ + '.experimental.optim', fromlist=['lr_scheduler'])"


def trained(optimizer):
    """A matrix and a vector, `w` and `b`, after three steps."""
    steps = "[o(g) for g in ((f(2, 3), f(3)), (f(2, 3), f(3)), (f(2, 3), f(3)))]"
    run = f"lambda w, b: (lambda o: ({steps}, w + 0, b + 0)[1:])({optimizer})"
    made = "ms.Parameter(f(2, 3) + 0, 'w'), ms.Parameter(f(3) + 0, 'b')"
    return values(f"({run})({made})", reads=True, tol=1e-4)


def grouped(name, own, shared):
    return trained(f"{OPTIM}.{name}([{{'params': [w]}}, {{'params': [b], {own}}}], {shared})")


def rates(scheduler, step=""):
    """The rates of two groups, over nine epochs."""
    groups = "{'params': [ms.Parameter(1.0, 'w')]}, {'params': [ms.Parameter(1.0, 'b')], 'lr': 0.5}"
    epochs = f"[(s.get_last_lr(), s.step({step}))[0] for n in range(9)]"
    run = f"lambda o, S: (lambda s: {epochs})(S.{scheduler})"
    made = f"{OPTIM}.SGD([{groups}], 1.0), {OPTIM}.lr_scheduler"
    return values(f"(({run})({made}), f(1) + 0)", reads=True)


DOUBLE, SHIFT = "register_hook(lambda g: g * 2)", "register_hook(lambda g: g + 1)"
LOSSES = "Tensor([3.0, 2, 2.5, 2, 2, 2, 2, 1, 1][n], ms.float32)"

RECORD = (
    "ops.CustomRegOp().input(0, 'x').output(0).attr('k', 'required', 'int').target('CPU')"
    ".dtype_format(ops.DataType.F16_5HD, ops.DataType.BOOL_Default_Tuple).get_op_info()"
)

CASES = [
    values(f"[str(each) for each in sorted({RECORD}.items())], f(1) + 0"),
    Case(f"(lambda z: (z.sin(), z.{DOUBLE}, z.{SHIFT}, z * z)[::3])(f(3) * f(3))"),
    Case(f"(lambda x: (x.{SHIFT}, x * x + x)[1])(f(3))"),
    values("nn.Jvp(ops.sin)(f(3), f(3)), nn.Jvp(ops.mul)(f(2), f(2), (f(2), f(2)))"),
    values("nn.Vjp(ops.sin)(f(3), f(3)), nn.Vjp(ops.mul)(f(2), f(2), f(2))"),
    grouped("SGD", "'momentum': 0.0, 'lr': 0.3", "0.1, 0.9, 0.2, 0.1"),
    grouped("SGD", "'maximize': True", "0.1, 0.9, weight_decay=0.1, nesterov=True"),
    grouped("Adam", "'betas': (0.5, 0.6), 'maximize': True", "0.1, eps=0.1, weight_decay=0.2"),
    grouped("AdamW", "'betas': (0.5, 0.1), 'amsgrad': True", "0.1, eps=0.1, weight_decay=0.2"),
    grouped("Adamax", "'betas': (0.5, 0.6), 'maximize': True", "0.1, eps=0.1, weight_decay=0.2"),
    grouped("NAdam", "'momentum_decay': 5.0", "0.1, (0.5, 0.6), 0.1, 0.2"),
    grouped("Adadelta", "'rho': 0.5", "0.5, eps=0.1, weight_decay=0.2"),
    grouped("Adagrad", "'lr_decay': 0.5", "0.1, 0.0, 0.2, 0.3, 0.1"),
    grouped("RMSprop", "'momentum': 0.5, 'centered': True", "0.1, 0.8, 0.1, 0.2"),
    grouped("ASGD", "'lambd': 0.5", "0.1, 0.1, 0.5, 1.0, 0.2"),
    grouped("Rprop", "'step_sizes': (0.08, 0.11)", "0.1, (0.4, 1.5)"),
    trained("nn.AdaFactor([w, b], weight_decay=0.5)"),
    trained("nn.AdaFactor([w, b], 0.1, (0.1, 0.1), 0.5, 0.5, None, 0.0, False, False)"),
    rates("StepLR(o, 3, 0.5)"),
    rates("StepLR(o, 3, 0.5)", "2 * n"),
    rates("ExponentialLR(o, 0.5)"),
    rates("MultiStepLR(o, [2, 5, 5], 0.5)"),
    rates("ConstantLR(o)"),
    rates("LinearLR(o, 0.25, 0.75, 4)"),
    rates("PolynomialLR(o, 5, 2.0)"),
    rates("CosineAnnealingLR(o, 4, 0.1)"),
    rates("CosineAnnealingWarmRestarts(o, 2, 2, 0.1)"),
    rates("LambdaLR(o, [lambda n: 1 / (n + 1), lambda n: 0.5**n])"),
    rates("MultiplicativeLR(o, lambda n: 1 / (n + 1))"),
    rates("CyclicLR(o, 0.1, [0.5, 0.9], 2, 3, 'triangular2')"),
    rates("CyclicLR(o, 0.1, 0.5, 2, mode='exp_range', gamma=0.9)"),
    rates("SequentialLR(o, [S.LinearLR(o, 0.1, 1.0, 3), S.ExponentialLR(o, 0.5)], [3])"),
    rates("ReduceLROnPlateau(o, 'min', 0.5, 1, cooldown=1, min_lr=[0.0, 0.2])", LOSSES),
]
