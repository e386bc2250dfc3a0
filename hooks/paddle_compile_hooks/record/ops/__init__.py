"""Records each op as it is built: one module for each of Paddle's two IRs."""
