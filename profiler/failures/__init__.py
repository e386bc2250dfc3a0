"""What an error means: its cause, the user's line, and what to do.

text ─ marks ─▶ records ─ reader ─▶ failures ─ causes, crashes ─▶ findings

The text may be a whole log or one traceback. A `Failure` can also be made without any, from the
frames and the signal that a capture has. Nothing here reads a file or a clock.
"""
