"""Run a script in a release's own environment, and record what it hands the compiler."""
