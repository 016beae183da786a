"""Models of the rows. Each says which terms of a sum are independent, and so gives its variance."""
