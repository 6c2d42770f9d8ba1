"""Reading a member's data, and the class names and scaling that a federation shares."""
