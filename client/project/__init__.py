"""A project's folder: its settings, its model's code, its data and its manifest."""
