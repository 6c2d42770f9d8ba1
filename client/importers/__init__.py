"""From the models that people have, in PyTorch or ONNX, to Covey's float network."""
