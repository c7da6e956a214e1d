"""One question, `check`, and the searches over it. Nothing here knows a compiler or a format."""
