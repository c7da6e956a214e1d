"""What a StableHLO program should return, by interpreters that share no code with a compiler."""
