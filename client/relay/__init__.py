"""The relay protocol (TCLearn): one shared model, each step of which is put to a vote."""
