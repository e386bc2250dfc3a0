"""For each fix, the kind of work that it gains most on."""
