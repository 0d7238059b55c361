"""The parts of tests/test_write_faults.py."""
