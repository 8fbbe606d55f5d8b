"""MindSpore's other names for summing a network's results over parts of a batch."""

from collections.abc import Mapping

from cellnet.nn._cell import Cell
from cellnet.nn._training import GradAccumulationCell

__all__ = ["MicroBatchInterleaved", "PipelineCell"]


class PipelineCell(GradAccumulationCell):
    """`GradAccumulationCell`. Which stage or segment runs each Cell is a hint, without effect."""

    def __init__(
        self,
        network: Cell,
        micro_size: int,
        stage_config: Mapping[str, int] | None = None,
        segment_config: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(network, micro_size)


class MicroBatchInterleaved(GradAccumulationCell):
    """`GradAccumulationCell` with `interleave_num` batches."""

    def __init__(self, network: Cell, interleave_num: int = 2) -> None:
        super().__init__(network, interleave_num)


GradAccumulation, Pipeline = GradAccumulationCell, PipelineCell  # in `parallel.nn` alone
