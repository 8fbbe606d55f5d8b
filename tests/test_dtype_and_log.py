"""The `dtype` and `log` modules. The expected values are MindSpore 2.10's."""

import logging

import numpy as np
import pytest

import cellnet as cn
from cellnet import dtype as mstype


def test_other_names():
    names = ["float", "int", "bool", "half", "double", "long", "short", "byte", "ubyte"]
    assert " ".join(str(getattr(cn, name)) for name in names) == (
        "float32 int32 bool float16 float64 int64 int16 int8 uint8"
    )
    assert all(getattr(cn.common.dtype, name) is getattr(mstype, name) for name in mstype.__all__)
    assert isinstance(cn.float32, mstype.Type)
    assert cn.bfloat16 in mstype.float_type and cn.bool_ not in mstype.number_type


def test_conversions():
    assert cn.dtype_to_nptype(cn.float32) is np.float32
    assert [cn.dtype_to_pytype(each) for each in (cn.bool_, cn.uint8, cn.bfloat16, cn.cfloat)] == [
        bool,
        int,
        float,
        complex,
    ]
    assert [cn.pytype_to_dtype(each) for each in (float, int, np.int8)] == [
        cn.float64,
        cn.int64,
        cn.int8,
    ]
    assert (cn.get_py_obj_dtype(1.0), mstype.type_size_in_bytes(cn.half)) == (cn.float64, 2)
    with pytest.raises(TypeError, match="got None"):
        cn.dtype_to_nptype(None)


def test_log_shows_warnings_until_told_otherwise(caplog):
    cn.log.info("hidden")
    cn.log.warning("%d left", 3)
    assert (caplog.messages, cn.log.get_level()) == (["3 left"], "2")
    with caplog.at_level(logging.INFO, "cellnet"):
        assert cn.log.get_level() == "1"
