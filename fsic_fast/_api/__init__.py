"""One file for each public call: check the arguments, compose the pipeline, return a result."""
