"""Where to find what a module used to define, since pickles name things by their modules."""

#: Each module, which may be gone, with those that now export its classes and functions.
MOVED: dict[str, tuple[str, ...]] = {
    "compat.functional_idioms": ("compat.compiler_hints",),
    "compat.operators.arrays": ("compat.operators.math.matrices",),
    "compat.operators.math": ("compat.operators.layers.normalization",),
    "compat.strategy_search": ("compat.auto_parallel",),
    "core.context": ("context",),
    "dataset._files": ("dataset",),
    "dataset._records": ("dataset",),
    "dataset._sources": ("dataset",),
    "dataset._stages": ("dataset",),
    "dataset.vision._geometry": ("dataset.vision",),
    "dataset.vision._patches": ("dataset.vision",),
    "experimental.optim._optimizers": ("experimental.optim",),
    "graph.shapes": ("tracing.shapes",),
    "ops._reordering": ("ops._patches",),
}
