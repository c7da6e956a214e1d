"""Write what people keep and send: triage folders, bug reports and lessons."""
