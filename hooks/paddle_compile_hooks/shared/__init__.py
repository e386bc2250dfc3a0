"""The data that the job shares with the profiler: all that the capture and the analysis import."""
