"""Sources, inputs, references, and comparing values."""
