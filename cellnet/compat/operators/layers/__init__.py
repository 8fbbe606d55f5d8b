"""Activations, convolutions, pools, norms and resizing as class-style operators."""

from cellnet.compat.operators.layers.activation import *
from cellnet.compat.operators.layers.convolution import *
from cellnet.compat.operators.layers.normalization import *
from cellnet.compat.operators.layers.pooling import *
from cellnet.compat.operators.layers.resizing import *
