"""For each fix, a build that stalls without it."""
