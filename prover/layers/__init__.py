"""One file for each kind of layer: what it computes, and the relations that prove it."""
