"""Reductions, order, matrices and spectra as class-style operators."""

from cellnet.compat.operators.math.elementwise import *
from cellnet.compat.operators.math.matrices import *
from cellnet.compat.operators.math.ordering import *
from cellnet.compat.operators.math.reductions import *
from cellnet.compat.operators.math.spectra import *
