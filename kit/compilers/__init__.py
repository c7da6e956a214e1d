"""One protocol, and the compilers behind it: the only code that knows flags and formats."""
