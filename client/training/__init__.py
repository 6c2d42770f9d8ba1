"""Training, evaluating and storing a member's torch model."""
