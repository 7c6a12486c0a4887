"""The benchmarks behind tools/bench. To add one, see the list in main.py."""
