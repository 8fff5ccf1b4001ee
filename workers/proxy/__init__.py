"""`offturn proxy`: the interceptor behind a base URL."""
