"""The lessons' plots, and their code that picks lines out of IR. There is a module for each."""
