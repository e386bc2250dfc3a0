"""All that runs inside the profiled process. Private: the interface is `profiler`."""
