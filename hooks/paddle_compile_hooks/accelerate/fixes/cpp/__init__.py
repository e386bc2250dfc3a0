"""The fixes that replace C++ functions of Paddle's. Their code is in the C++ library."""
