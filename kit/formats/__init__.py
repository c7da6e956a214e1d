"""One folder for each language that a program can be written in."""
