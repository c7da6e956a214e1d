"""Run many models that nobody has triaged, and sort what goes wrong."""
