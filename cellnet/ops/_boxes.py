"""Boxes for object detection. A box is a row `(x0, y0, x1, y1)` of its first and last pixels."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from cellnet.core.dispatch import Operand, op
from cellnet.core.random import as_jax_key, next_key
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.ops._operands import check_shape, wide_floats

__all__ = [
    "bounding_box_decode",
    "bounding_box_encode",
    "check_valid",
    "choice_with_mask",
    "iou",
    "nms_with_mask",
]


@op
def iou(anchor_boxes: Operand, gt_boxes: Operand, mode: str = "iou") -> jax.Array:
    """Return the overlap of `(n, 4)` anchors with `(m, 4)` true boxes, shaped `(m, n)`.

    It is a share of their union, or in mode `"iof"` of the true box, and passes no gradient.
    """
    if mode not in ("iou", "iof"):
        raise ValueError(f"mode must be 'iou' or 'iof', got {mode!r}.")
    anchors, truths = _boxes("anchor_boxes", anchor_boxes), _boxes("gt_boxes", gt_boxes)[..., None]
    shared = _overlap(anchors, truths, 1)
    whole = _area(truths, 1) + (_area(anchors, 1) - shared if mode == "iou" else 0)
    return lax.stop_gradient(shared / (whole + 1e-10)).astype(anchor_boxes.dtype)


@op(costly=True)
def nms_with_mask(bboxes: Operand, iou_threshold: Operand = 0.5) -> tuple[jax.Array, ...]:
    """Suppress each box that overlaps a better, kept one by more than `iou_threshold`.

    Args:
        bboxes: `(n, 5)` rows `(x0, y0, x1, y1, score)`, whose width here is `x1 - x0`.
        iou_threshold: The largest allowed intersection over union.

    Returns:
        The rows by falling score, `arange(n)`, and whether each of those rows is kept.
    """
    check_shape("bboxes", bboxes, "boxes", 5)
    ranked = bboxes[jnp.argsort(-wide_floats("bboxes", bboxes)[:, 4], dtype=jnp.int32)]
    boxes = lax.stop_gradient(_boxes("bboxes", ranked[:, :4]))
    areas, ranks = _area(boxes, 0), jnp.arange(len(ranked), dtype=jnp.int32)

    def suppress(kept: jax.Array, rank: jax.Array) -> tuple[jax.Array, None]:
        shared = _overlap(boxes, boxes[:, rank], 0)
        close = shared / (areas + areas[rank] - shared) > iou_threshold
        return kept & ~(close & kept[rank] & (ranks > rank)), None

    kept = jnp.ones(len(ranked), bool)
    return ranked, ranks, lax.scan(suppress, kept, ranks)[0] if len(ranked) else kept


def suppress_by_overlaps(
    overlaps: Tensor,
    scores: Tensor,
    max_output_size: Any,
    overlap_threshold: Any,
    score_threshold: Any,
) -> Tensor:
    """Return the int32 indices of the best boxes that overlap no better, kept one too much.

    `overlaps` is `(n, n)`. The count depends on values, so this reads them on the host.
    """
    if scores.ndim != 1 or overlaps.shape != scores.shape * 2 or max_output_size < 0:
        raise ValueError(
            "NonMaxSuppressionWithOverlaps: needs shapes (n, n) and (n,) and a size from 0, got"
            f" {overlaps.shape}, {scores.shape} and {max_output_size}."
        )
    close, most = (overlaps > overlap_threshold).asnumpy(), int(max_output_size)
    alive, kept = (scores > score_threshold).asnumpy(), list[int]()
    for box in np.argsort(-scores.asnumpy(), kind="stable"):
        if alive[box] and len(kept) < most:
            kept.append(box)
            alive &= ~close[:, box]
    return Tensor(np.array(kept, np.int32), device=scores.device)


@op
def bounding_box_encode(
    anchor_box: Operand,
    groundtruth_box: Operand,
    means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
    stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
) -> jax.Array:
    """Describe `(n, 4)` true boxes relative to their anchors, as `(deltas - means) / stds`.

    The deltas are the centre's shift divided by the anchor's size, and the log of the sizes' ratio.
    """
    centre, size = _centre_and_size(_boxes("anchor_box", anchor_box))
    check_shape("groundtruth_box", groundtruth_box, *anchor_box.shape)
    true_centre, true_size = _centre_and_size(_boxes("groundtruth_box", groundtruth_box))
    deltas = jnp.concatenate([(true_centre - centre) / size, jnp.log(true_size / size)]).T
    deltas = (deltas - _four("means", means, deltas)) / _four("stds", stds, deltas)
    return deltas.astype(anchor_box.dtype)


@op
def bounding_box_decode(
    anchor_box: Operand,
    deltas: Operand,
    max_shape: Sequence[int],
    means: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
    stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
    wh_ratio_clip: float = 0.016,
) -> jax.Array:
    """Undo `bounding_box_encode`, and clip the boxes to an image of `max_shape`, (height, width).

    A box's sides stay between `wh_ratio_clip` and `1 / wh_ratio_clip` times its anchor's.
    """
    if len(max_shape) != 2:
        raise ValueError(f"max_shape must be (height, width), got {max_shape}.")
    if not wh_ratio_clip > 0:
        raise ValueError(f"wh_ratio_clip must be positive, got {wh_ratio_clip}.")
    centre, size = _centre_and_size(_boxes("anchor_box", anchor_box))
    check_shape("deltas", deltas, *anchor_box.shape)
    deltas = wide_floats("deltas", deltas)
    deltas = (deltas * _four("stds", stds, deltas) + _four("means", means, deltas)).T
    limit = abs(math.log(wh_ratio_clip))
    centre += size * deltas[:2]
    reach = (size * jnp.exp(jnp.clip(deltas[2:], -limit, limit)) - 1) / 2
    boxes = jnp.concatenate([centre - reach, centre + reach]).T
    limits = jnp.array([*max_shape[::-1]] * 2, boxes.dtype)
    return jnp.clip(boxes, 0, limits).astype(anchor_box.dtype)


@op
def check_valid(bboxes: Operand, img_metas: Operand) -> jax.Array:
    """Mark the `(n, 4)` boxes inside an image that `(height, width, ratio)` describes."""
    check_shape("img_metas", img_metas, 3)
    x0, y0, x1, y1 = _boxes("bboxes", bboxes)
    height, width, ratio = img_metas.astype(x0.dtype)
    fits = (x1 <= width * ratio - 1) & (y1 <= height * ratio - 1)
    return jnp.logical_and(jnp.minimum(x0, y0) >= 0, fits)


def choice_with_mask(
    input_x: Operand, count: int = 256, seed: int | None = None
) -> tuple[Tensor, ...]:
    """Choose up to `count` different true elements of a boolean tensor, in random order.

    Returns:
        Their coordinates, `(count, input_x.ndim)` and padded with zeros, and which rows are real.
    """
    mask = as_tensor(input_x)
    return _choice_with_mask(mask, count, next_key(mask.device, seed))


@op
def _choice_with_mask(mask: Operand, count: int, key: Operand) -> tuple[jax.Array, ...]:
    if mask.dtype != bool:
        raise TypeError(f"the input must be boolean, got {mask.dtype}.")
    if type(count) is not int or count < 1:
        raise ValueError(f"count must be a positive int, got {count!r}.")
    if not mask.ndim:
        raise ValueError("the input must have at least one axis, got shape ().")
    draws = jax.random.uniform(as_jax_key(key), (mask.size,), jnp.float32)
    draws = jnp.where(mask.ravel(), draws, -1)
    best, places = lax.top_k(
        jnp.pad(draws, (0, max(count - mask.size, 0)), constant_values=-1), count
    )
    real = best >= 0
    coordinates = jnp.stack(jnp.unravel_index(places, mask.shape), 1)
    return jnp.where(real[:, None], coordinates, 0).astype(jnp.int32), real


def _boxes(name: str, boxes: jax.Array) -> jax.Array:
    """Check `(n, 4)` boxes, and return them as `(4, n)` in at least float32."""
    check_shape(name, boxes, "boxes", 4)
    return wide_floats(name, boxes).T


def _four(name: str, values: Sequence[float], like: jax.Array) -> jax.Array:
    array = jnp.array(values, like.dtype)
    check_shape(name, array, 4)
    return array


def _centre_and_size(boxes: jax.Array) -> tuple[jax.Array, jax.Array]:
    return (boxes[:2] + boxes[2:]) / 2, boxes[2:] - boxes[:2] + 1


def _area(boxes: jax.Array, pixel: int) -> jax.Array:
    return (boxes[2] - boxes[0] + pixel) * (boxes[3] - boxes[1] + pixel)


def _overlap(a: jax.Array, b: jax.Array, pixel: int) -> jax.Array:
    width, height = (
        jnp.maximum(jnp.minimum(a[i + 2], b[i + 2]) - jnp.maximum(a[i], b[i]) + pixel, 0)
        for i in (0, 1)
    )
    return width * height
