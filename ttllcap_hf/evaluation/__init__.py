"""The COCO caption metrics."""

from .scores import METRIC_PATH, score_captions

__all__ = ["METRIC_PATH", "score_captions"]
