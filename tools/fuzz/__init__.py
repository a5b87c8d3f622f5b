"""Seeds and runs the fuzzers in tests/fuzz."""
