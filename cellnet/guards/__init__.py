"""The Python state that a call relies on: finding it, checking it and undoing changes to it.

Nothing here knows how a call is recorded or replayed.
"""
