"""All that runs inside the profiled process. Private: the interface is `profiler`.

It may be imported before pytest loads its plugin, hence: PYTEST_DONT_REWRITE
"""
