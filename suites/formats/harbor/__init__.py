"""Harbor's task folders, which Terminal-Bench and many other benchmarks ship as."""
