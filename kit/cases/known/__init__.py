"""Tell whether a failure is one of the documented cases. No match is better than a doubtful one."""
