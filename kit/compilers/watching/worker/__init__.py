"""This runs in the script's own process, and cannot import the kit."""
