from tests.oracle.cases.operators import values
from tests.oracle.harness import Case

MODULE = "__import__(ms.__name__ + '.nn.probability.distribution', fromlist=['Normal'])"
OF_VALUES = ("prob", "log_prob", "cdf", "survival_function")


def on(distribution, *calls):
    """The results of `calls`, in which `d` is the distribution."""
    return f"(lambda d: ({', '.join(calls)},))({MODULE}.{distribution})"


def at(value, *methods):
    return [f"d.{method}({value})" for method in methods]


CASES = [
    Case(on("Normal()", *at("f(2, 1), f(3), p(1) + 1", *OF_VALUES, "log_cdf", "log_survival"))),
    Case(on("Normal(1.0, 2.0)", *at("'Normal', f(2), p(2)", "kl_loss", "cross_entropy"))),
    values(on("Normal([1, 2], 3)", *at("", "mean", "mode", "sd", "var", "entropy"))),
    values(on("Normal(sd=2.0)", "d('mean', f(2))", "d.sample((2,), mean=f(3)).shape")),
    values(on("Uniform(-0.5, [0.5, 1.0])", *at("f(3, 1)", *OF_VALUES), *at("", "mean", "sd"))),
    values(on("Uniform(0.0, 1.0)", *at("'Uniform', t([-1., .5]), t(2.)", "cross_entropy"))),
    Case(on("Bernoulli()", *at("b(3), p(3)", "log_prob"), "d.kl_loss('Bernoulli', p(2), p(2))")),
    values(on("Bernoulli([0.2, 0.7])", *at("f(3, 1)", "cdf"), *at("", "var", "entropy"))),
    values(on("Categorical([[0.2, 0.8], [0.6, 0.4]])", *at("", "mode", "entropy"))),
    Case(on("Categorical()", "d.log_prob(i(3, 1, high=3), ops.softmax(f(2, 3)))")),
    values(on("Categorical([0.2, 0.8])", "d.kl_loss('Categorical', p(3, 2))")),
    values(on("Categorical([[0.2, 0.8]] * 3)", "d.sample((4, 1)).shape", "d.sample().dtype")),
]
