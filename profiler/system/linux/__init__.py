"""The interface of `profiler.system`, for Linux."""
