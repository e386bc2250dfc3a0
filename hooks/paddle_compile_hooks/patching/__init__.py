"""The means to replace a function of Paddle's, and to put it back."""
