"""Installing builds, running child processes under limits, and the cache."""
