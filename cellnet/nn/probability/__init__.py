"""Probability distributions as Cells. They are imported on first use."""

from cellnet.nn.probability import distribution as distribution
