"""What is reported from a fitted model: the profile, its optimum and edges, and checks."""
