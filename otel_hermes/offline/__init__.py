"""Real Hermes in a child process with a scratch home, for `demo` and `replay`."""
