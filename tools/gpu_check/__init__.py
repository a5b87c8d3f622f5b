"""The check for a machine that has a GPU: `make gpu-check`. It needs only NumPy and PyTorch."""
