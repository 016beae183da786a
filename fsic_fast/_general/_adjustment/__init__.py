"""Takes what is given out of the features."""
