"""The fixes for Paddle 3, whose programs are PIR."""
