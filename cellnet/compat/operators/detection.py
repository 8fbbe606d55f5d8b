"""Object detection as class-style operators."""

from collections.abc import Sequence
from typing import Literal

from cellnet.compat.operators.declaring import Count, Operator, Size
from cellnet.compat.operators.random import stream_of
from cellnet.core.tensor import Tensor
from cellnet.ops import _boxes, _regions

__all__ = [
    "IOU",
    "BoundingBoxDecode",
    "BoundingBoxEncode",
    "CheckValid",
    "CropAndResize",
    "NMSWithMask",
    "ROIAlign",
    "RandomChoiceWithMask",
]


class IOU(Operator):
    """`ops.iou`."""

    mode: Literal["iou", "iof"] = "iou"

    def __call__(self, anchor_boxes: Tensor, gt_boxes: Tensor) -> Tensor:
        return _boxes.iou(anchor_boxes, gt_boxes, self.mode)


class NMSWithMask(Operator):
    """`ops.nms_with_mask`."""

    iou_threshold: float = 0.5

    def __call__(self, bboxes: Tensor) -> tuple[Tensor, ...]:
        return _boxes.nms_with_mask(bboxes, self.iou_threshold)


class BoundingBoxEncode(Operator):
    """`ops.bounding_box_encode`."""

    means: Sequence[float] = (0.0, 0.0, 0.0, 0.0)
    stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0)

    def __call__(self, anchor_box: Tensor, groundtruth_box: Tensor) -> Tensor:
        return _boxes.bounding_box_encode(anchor_box, groundtruth_box, self.means, self.stds)


class BoundingBoxDecode(Operator):
    """`ops.bounding_box_decode`."""

    max_shape: Sequence[int]
    means: Sequence[float] = (0.0, 0.0, 0.0, 0.0)
    stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0)
    wh_ratio_clip: float = 0.016

    def __call__(self, anchor_box: Tensor, deltas: Tensor) -> Tensor:
        return _boxes.bounding_box_decode(
            anchor_box, deltas, self.max_shape, self.means, self.stds, self.wh_ratio_clip
        )


class CheckValid(Operator):
    """`ops.check_valid`."""

    def __call__(self, bboxes: Tensor, img_metas: Tensor) -> Tensor:
        return _boxes.check_valid(bboxes, img_metas)


class RandomChoiceWithMask(Operator):
    """`ops.choice_with_mask`."""

    count: Count = 256
    seed: Size = 0
    seed2: Size = 0

    def __call__(self, input_x: Tensor) -> tuple[Tensor, ...]:
        return _boxes.choice_with_mask(input_x, self.count, stream_of(self.seed, self.seed2))


class ROIAlign(Operator):
    """`ops.roi_align`."""

    pooled_height: Count
    pooled_width: Count
    spatial_scale: float
    sample_num: int = 2
    roi_end_mode: Literal[0, 1] = 1

    def __call__(self, features: Tensor, rois: Tensor) -> Tensor:
        return _regions.roi_align(
            features,
            rois,
            self.pooled_height,
            self.pooled_width,
            self.spatial_scale,
            self.sample_num,
            self.roi_end_mode,
        )


class CropAndResize(Operator):
    """`ops.crop_and_resize`."""

    method: Literal["bilinear", "nearest", "bilinear_v2"] = "bilinear"
    extrapolation_value: float = 0.0

    def __call__(
        self, x: Tensor, boxes: Tensor, box_index: Tensor, crop_size: Sequence[int]
    ) -> Tensor:
        return _regions.crop_and_resize(
            x, boxes, box_index, crop_size, self.method, self.extrapolation_value
        )
