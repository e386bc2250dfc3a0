// Times calls inside Paddle's library.
