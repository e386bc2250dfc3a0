"""The fixes for Paddle 1 and 2, whose programs are lists of op descs."""
