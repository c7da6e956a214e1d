"""The nouns of the kit: programs, options, outcomes and predicates. It imports no other layer."""
