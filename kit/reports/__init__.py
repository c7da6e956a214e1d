"""What the kit writes for people to keep and to send."""
