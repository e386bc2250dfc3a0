"""The means that all hooks use: patches, import hooks, faults, the system and the C++ library."""
