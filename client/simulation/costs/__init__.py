"""What one round of a project costs: gas, time, memory and traffic."""
