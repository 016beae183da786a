"""The command line: arguments and printing, and no statistics."""
