"""The C++ layer: a small library to which calls inside Paddle's own library are redirected."""
