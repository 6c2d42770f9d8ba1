"""The relay protocol (TCLearn): one shared model, each change to which is put to a vote."""
