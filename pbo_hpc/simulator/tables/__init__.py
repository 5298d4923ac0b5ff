"""Tables in text, as solvers write them and as people save them."""
