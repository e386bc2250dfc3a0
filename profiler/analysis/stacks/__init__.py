"""What the sampled stacks show: whose work they are, and their tree of calls."""
