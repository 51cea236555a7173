"""`dnl bench`: each piece of work, timed beside its peer."""
