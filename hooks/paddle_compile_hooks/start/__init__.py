"""How a recording starts: in which processes, what came before Paddle, and the sidecar."""
