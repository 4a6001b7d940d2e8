"""A budget for model calls made outside a run, under the same rate limit and cost cap."""
