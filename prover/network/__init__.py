"""Networks as graphs of layers, in floats and in exact integers."""
