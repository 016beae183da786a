"""Arrays, frames and missing values become checked blocks of rows, here and nowhere else."""
