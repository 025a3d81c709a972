"""What the tests and benchmarks need to run real Hermes offline."""
