"""The ways in: the command, its `sitecustomize`, the `.pth` file and the pytest plugin."""
