"""The experiments of docs/results.md: `python -m scripts.experiments NAME --data MNIST`."""
