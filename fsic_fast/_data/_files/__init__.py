"""Files as tables. `_formats` picks a reader, `_tidy` mends what it reads, `_reader` joins both."""
