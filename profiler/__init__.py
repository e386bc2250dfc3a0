"""Finds the line that makes a PaddlePaddle job hang before its first step."""
