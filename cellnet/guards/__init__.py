"""The Python state that a call relies on: finding it, checking it and seeing what changed.

Nothing here knows how a call is recorded or replayed.
"""
