"""The language in which layers state what they prove, and where its tensors lie."""
