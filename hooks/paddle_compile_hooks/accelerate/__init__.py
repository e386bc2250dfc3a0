"""What changes how Paddle runs: the fixes, and the cache of optimised predictors."""
