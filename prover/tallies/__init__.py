"""What is measured of a model on labelled data: tasks, metrics and their exact tallies."""
