"""Starting Ray nodes, and connecting to them."""
