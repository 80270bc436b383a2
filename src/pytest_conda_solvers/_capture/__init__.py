"""Turn a user's conda command into one self-contained case.

``_user`` and all that builds on it run in a child process, because they load the user's real
settings into conda's process-wide context. ``_case`` drives that child and replays its result.
"""
