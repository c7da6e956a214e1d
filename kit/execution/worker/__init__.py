"""The far end of `kit.execution.workers`. It runs in any Python, so cannot import the kit."""
