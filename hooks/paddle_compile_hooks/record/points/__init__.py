"""Hook points: the functions of Paddle's whose calls become spans, or are counted as rescans."""
