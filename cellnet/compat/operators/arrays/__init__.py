"""Making, shaping, gathering and scattering as class-style operators."""

from cellnet.compat.operators.arrays.blocks import *
from cellnet.compat.operators.arrays.indexed import *
from cellnet.compat.operators.arrays.making import *
from cellnet.compat.operators.arrays.padding import *
from cellnet.compat.operators.arrays.shapes import *
