"""Transforms that apply other transforms by chance."""

from collections.abc import Sequence

from cellnet.dataset._run import row_rng
from cellnet.dataset.transforms import Compose, Operation, RandomApply, RandomChoice
from cellnet.dataset.vision._color import AdjustSharpness, AutoContrast, Equalize, Invert
from cellnet.support.arguments import positive_int


class RandomSelectSubpolicy(RandomChoice):
    """Choose one list of ``(transform, probability)``, and apply each with its probability."""

    def __init__(self, policy: Sequence[Sequence[tuple[Operation, float]]]) -> None:
        super().__init__(
            [Compose([RandomApply([each], prob) for each, prob in steps]) for steps in policy]
        )


class UniformAugment(RandomChoice):
    """Draw ``num_ops`` of ``transforms``, and apply each with probability one half."""

    def __init__(self, transforms: Sequence[Operation], num_ops: int = 2) -> None:
        super().__init__(transforms)
        self.num_ops = positive_int(self, "num_ops", num_ops)
        if num_ops > len(transforms):
            raise ValueError(f"UniformAugment: cannot draw {num_ops} of {len(transforms)}.")

    def _chosen(self) -> Sequence[Operation]:
        rng = row_rng()
        return [each for each in rng.sample(self.transforms, self.num_ops) if rng.random() < 0.5]


class RandomAdjustSharpness(RandomApply):
    """``AdjustSharpness(degree)`` with probability ``prob``."""

    def __init__(self, degree: float, prob: float = 0.5) -> None:
        super().__init__([AdjustSharpness(degree)], prob)


class RandomAutoContrast(RandomApply):
    """``AutoContrast`` with probability ``prob``."""

    def __init__(
        self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None, prob: float = 0.5
    ) -> None:
        super().__init__([AutoContrast(cutoff, ignore)], prob)


class RandomEqualize(RandomApply):
    """``Equalize`` with probability ``prob``."""

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__([Equalize()], prob)


class RandomInvert(RandomApply):
    """``Invert`` with probability ``prob``."""

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__([Invert()], prob)
