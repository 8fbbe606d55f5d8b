"""Operators that update one weight and its slots in place, for optimizers written by hand."""

from collections.abc import Sequence
from typing import Any

from cellnet.compat.operators.declaring import NonNegative, Operator
from cellnet.core.tensor import Tensor
from cellnet.nn import _update_rules as rules
from cellnet.nn._fused_step import apply_rule
from cellnet.ops._creation import zeros_like
from cellnet.ops._gradient_tools import float_status

__all__ = [
    "SGD",
    "Adam",
    "AdamNoUpdateParam",
    "AdamWeightDecay",
    "ApplyAdaMax",
    "ApplyAdadelta",
    "ApplyAdagrad",
    "ApplyAdagradDA",
    "ApplyAdagradV2",
    "ApplyAdamWithAmsgrad",
    "ApplyAdamWithAmsgradV2",
    "ApplyAddSign",
    "ApplyCenteredRMSProp",
    "ApplyFtrl",
    "ApplyGradientDescent",
    "ApplyMomentum",
    "ApplyPowerSign",
    "ApplyProximalAdagrad",
    "ApplyProximalGradientDescent",
    "ApplyRMSProp",
    "FloatStatus",
    "FusedWeightScaleApplyMomentum",
]


def adam_step(
    state: Sequence[Tensor], gradient: Tensor, settings: Sequence[Any], use_nesterov: bool = False
) -> tuple[Tensor, ...]:
    """Take a step with the settings in the order of `Adam`'s call, and return the state."""
    names = "beta1_power", "beta2_power", "lr", "beta1", "beta2", "eps"
    if len(settings) != len(names):
        raise TypeError(f"Adam: needs {', '.join(names)} and the gradient after the slots.")
    named = dict(zip(names, settings, strict=True))
    apply_rule(rules.adam, state, gradient, use_nesterov=use_nesterov, **named)
    return tuple(state)


class Adam(Operator):
    """One step of `nn.Adam`'s formula. Returns `(var, m, v)`."""

    use_locking: bool = False
    use_nesterov: bool = False

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        beta1_power: Any,
        beta2_power: Any,
        lr: Any,
        beta1: Any,
        beta2: Any,
        epsilon: Any,
        gradient: Tensor,
    ) -> tuple[Tensor, ...]:
        settings = beta1_power, beta2_power, lr, beta1, beta2, epsilon
        return adam_step((var, m, v), gradient, settings, self.use_nesterov)


class AdamNoUpdateParam(Operator):
    """`Adam` with no weight. Returns what it would add to one."""

    use_locking: bool = False
    use_nesterov: bool = False

    def __call__(self, m: Tensor, v: Tensor, *settings_and_gradient: Any) -> Tensor:
        *settings, gradient = settings_and_gradient
        return adam_step((zeros_like(m), m, v), gradient, settings, self.use_nesterov)[0]


class ApplyAdamWithAmsgrad(Operator):
    """`Adam` that divides by `vhat`, the largest `v` so far. Returns `(var, m, v, vhat)`."""

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    use_locking: bool = False

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        vhat: Tensor,
        beta1_power: Any,
        beta2_power: Any,
        lr: Any,
        grad: Tensor,
    ) -> tuple[Tensor, ...]:
        settings = beta1_power, beta2_power, lr, self.beta1, self.beta2, self.epsilon
        return adam_step((var, m, v, vhat), grad, settings)


class ApplyAdamWithAmsgradV2(Operator):
    """`ApplyAdamWithAmsgrad` with the settings and the gradient of `Adam`'s call after `vhat`."""

    use_locking: bool = False

    def __call__(
        self, var: Tensor, m: Tensor, v: Tensor, vhat: Tensor, *settings_and_gradient: Any
    ) -> tuple[Tensor, ...]:
        *settings, gradient = settings_and_gradient
        return adam_step((var, m, v, vhat), gradient, settings)


class AdamWeightDecay(Operator):
    """One step of `nn.AdamWeightDecay`'s formula. Returns `(var, m, v)`."""

    use_locking: bool = False

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        lr: Any,
        beta1: Any,
        beta2: Any,
        epsilon: Any,
        decay: Any,
        gradient: Tensor,
    ) -> tuple[Tensor, ...]:
        settings = {"lr": lr, "beta1": beta1, "beta2": beta2, "eps": epsilon, "weight_decay": decay}
        apply_rule(rules.adam_weight_decay, (var, m, v), gradient, **settings)
        return var, m, v


class ApplyMomentum(Operator):
    """One step of `nn.Momentum`'s formula. Returns `variable`. `gradient_scale` must be 1."""

    use_nesterov: bool = False
    use_locking: bool = False
    gradient_scale: float = 1.0

    def _prepare(self) -> None:
        if self.gradient_scale != 1:
            raise ValueError(f"ApplyMomentum: gradient_scale must be 1, got {self.gradient_scale}.")

    def __call__(
        self,
        variable: Tensor,
        accumulation: Tensor,
        learning_rate: Any,
        gradient: Tensor,
        momentum: Any,
    ) -> Tensor:
        settings = {"lr": learning_rate, "momentum": momentum, "use_nesterov": self.use_nesterov}
        apply_rule(rules.momentum, (variable, accumulation), gradient, **settings)
        return variable


class FusedWeightScaleApplyMomentum(Operator):
    """`ApplyMomentum` with the gradient `(gradient + weight_decay * variable) * loss_scale`."""

    def __call__(
        self,
        weight_decay: Any,
        loss_scale: Any,
        variable: Tensor,
        accumulation: Tensor,
        learning_rate: Any,
        gradient: Tensor,
        momentum: Any,
    ) -> Tensor:
        settings = {
            "lr": learning_rate,
            "keep": momentum,
            "decay": weight_decay,
            "scale": loss_scale,
        }
        apply_rule(rules.scaled_momentum, (variable, accumulation), gradient, **settings)
        return variable


class ApplyGradientDescent(Operator):
    """`var -= alpha * delta`. Returns `var`."""

    def __call__(self, var: Tensor, alpha: Any, delta: Tensor) -> Tensor:
        apply_rule(rules.descent, (var,), delta, lr=alpha)
        return var


class ApplyAdagrad(Operator):
    """One step of `nn.Adagrad`'s formula. Returns `(var, accum)`."""

    update_slots: bool = True

    def __call__(self, var: Tensor, accum: Tensor, lr: Any, grad: Tensor) -> tuple[Tensor, ...]:
        apply_rule(rules.adagrad, (var, accum), grad, lr=lr, update_slots=self.update_slots)
        return var, accum


class ApplyAdagradV2(Operator):
    """`ApplyAdagrad` that divides by `sqrt(accum) + epsilon`."""

    epsilon: float
    update_slots: bool = True

    def __call__(self, var: Tensor, accum: Tensor, lr: Any, grad: Tensor) -> tuple[Tensor, ...]:
        settings = {"lr": lr, "epsilon": self.epsilon, "update_slots": self.update_slots}
        apply_rule(rules.offset_adagrad, (var, accum), grad, **settings)
        return var, accum


class ApplyAdagradDA(Operator):
    """One step of dual averaging (Duchi and others, 2011). Returns `var`."""

    use_locking: bool = False

    def __call__(
        self,
        var: Tensor,
        gradient_accumulator: Tensor,
        gradient_squared_accumulator: Tensor,
        grad: Tensor,
        lr: Any,
        l1: Any,
        l2: Any,
        global_step: Any,
    ) -> Tensor:
        state = var, gradient_accumulator, gradient_squared_accumulator
        apply_rule(rules.dual_averaging, state, grad, lr=lr, l1=l1, l2=l2, step=global_step)
        return var


class ApplyProximalGradientDescent(Operator):
    """`var -= alpha * delta`, then shrunk as by `nn.ProximalAdagrad`. Returns `var`."""

    def __call__(self, var: Tensor, alpha: Any, l1: Any, l2: Any, delta: Tensor) -> Tensor:
        apply_rule(rules.proximal_descent, (var,), delta, lr=alpha, l1=l1, l2=l2)
        return var


class ApplyProximalAdagrad(Operator):
    """One step of `nn.ProximalAdagrad`'s formula. Returns `(var, accum)`."""

    use_locking: bool = False

    def __call__(
        self, var: Tensor, accum: Tensor, lr: Any, l1: Any, l2: Any, grad: Tensor
    ) -> tuple[Tensor, ...]:
        apply_rule(rules.proximal_adagrad, (var, accum), grad, lr=lr, l1=l1, l2=l2)
        return var, accum


class ApplyAddSign(Operator):
    """`var -= lr * (alpha + sign_decay * sign(grad * m)) * grad`. Returns `(var, m)`.

    `m` is a running average of the gradient, which keeps `beta` of its old value.
    """

    _is_power = False

    def __call__(
        self, var: Tensor, m: Tensor, lr: Any, alpha: Any, sign_decay: Any, beta: Any, grad: Tensor
    ) -> tuple[Tensor, ...]:
        settings = {"lr": lr, "alpha": alpha, "sign_decay": sign_decay, "beta": beta}
        apply_rule(rules.sign_agreement, (var, m), grad, is_power=self._is_power, **settings)
        return var, m


class ApplyPowerSign(ApplyAddSign):
    """`ApplyAddSign` with the factor `exp(alpha * sign_decay * sign(grad * m))`."""

    _is_power = True


class SGD(Operator):
    """One step of `nn.SGD`'s formula. `stat` is positive before the first. Returns `parameters`."""

    dampening: NonNegative = 0.0
    weight_decay: NonNegative = 0.0
    nesterov: bool = False

    def _prepare(self) -> None:
        if self.nesterov and self.dampening:
            raise ValueError(f"SGD: nesterov needs no dampening, got {self.dampening}.")

    def __call__(
        self,
        parameters: Tensor,
        gradient: Tensor,
        learning_rate: Any,
        accum: Tensor,
        momentum: Any,
        stat: Tensor,
    ) -> Tensor:
        settings = {name: getattr(self, name) for name in self._settings}
        settings |= {"lr": learning_rate, "momentum": momentum}
        apply_rule(rules.any_descent, (parameters, accum, stat), gradient, **settings)
        return parameters


class ApplyAdadelta(Operator):
    """One step of `nn.Adadelta`'s formula. Returns `(var, accum, accum_update)`."""

    def __call__(
        self,
        var: Tensor,
        accum: Tensor,
        accum_update: Tensor,
        lr: Any,
        rho: Any,
        epsilon: Any,
        grad: Tensor,
    ) -> tuple[Tensor, ...]:
        apply_rule(
            rules.adadelta, (var, accum, accum_update), grad, lr=lr, rho=rho, epsilon=epsilon
        )
        return var, accum, accum_update


class ApplyAdaMax(Operator):
    """One step of `nn.AdaMax`'s formula. Returns `(var, m, v)`."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        beta1_power: Any,
        lr: Any,
        beta1: Any,
        beta2: Any,
        epsilon: Any,
        grad: Tensor,
    ) -> tuple[Tensor, ...]:
        settings = {"lr": lr, "beta1": beta1, "beta2": beta2, "eps": epsilon}
        apply_rule(rules.adamax, (var, m, v), grad, beta1_power=beta1_power, **settings)
        return var, m, v


class ApplyFtrl(Operator):
    """One step of `nn.FTRL`'s formula. Returns `var`."""

    use_locking: bool = False

    def __call__(
        self,
        var: Tensor,
        accum: Tensor,
        linear: Tensor,
        grad: Tensor,
        lr: Any,
        l1: Any,
        l2: Any,
        lr_power: Any,
    ) -> Tensor:
        apply_rule(rules.ftrl, (var, accum, linear), grad, lr=lr, l1=l1, l2=l2, lr_power=lr_power)
        return var


class ApplyRMSProp(Operator):
    """One step of `nn.RMSProp`'s formula. Returns `var`."""

    use_locking: bool = False

    def __call__(
        self,
        var: Tensor,
        mean_square: Tensor,
        moment: Tensor,
        learning_rate: Any,
        grad: Tensor,
        decay: Any,
        momentum: Any,
        epsilon: Any,
    ) -> Tensor:
        settings = {"lr": learning_rate, "decay": decay, "momentum": momentum, "epsilon": epsilon}
        apply_rule(rules.rmsprop, (var, mean_square, moment), grad, **settings)
        return var


class ApplyCenteredRMSProp(Operator):
    """One step of `nn.RMSProp`'s formula with `centered`. Returns `var`."""

    use_locking: bool = False

    def __call__(
        self,
        var: Tensor,
        mean_gradient: Tensor,
        mean_square: Tensor,
        moment: Tensor,
        grad: Tensor,
        learning_rate: Any,
        decay: Any,
        momentum: Any,
        epsilon: Any,
    ) -> Tensor:
        settings = {"lr": learning_rate, "decay": decay, "momentum": momentum, "epsilon": epsilon}
        apply_rule(rules.rmsprop, (var, mean_square, moment, mean_gradient), grad, **settings)
        return var


class FloatStatus(Operator):
    """Returns `[1.0]` if any element is infinite or NaN, and otherwise `[0.0]`."""

    __call__ = staticmethod(float_status)
