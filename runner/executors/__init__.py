"""Where a run's jobs are carried out."""
