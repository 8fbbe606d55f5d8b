"""Running Python with its ops put off, so that many of them can be compiled together.

A `Record` writes each op down as a `Step`, and hands back Tensors that have a `Value` in place of
an array. When Python needs one, the steps behind it are linked into a `Program` and run. So user
code runs exactly once, and never sees a tracer. Nothing here knows of replaying a recording.
"""
