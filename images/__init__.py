"""What a task runs on: recipes, sealed checkouts and cached layers."""
