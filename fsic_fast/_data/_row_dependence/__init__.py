"""What the rows themselves show of how they depend on one another.

_samples      the few rows that are looked at, from a table or in one pass over a stream
_pairs        how a single test's two sides are read for that
_order        whether both of two columns follow the order of the rows
_sorting      whether a sort explains that, which does no harm; `_residuals` and `_curves` serve it
_copies       whether rows are repeated, as by a join
_observation  all of this, for each pair of columns
_warning      what the published tests make of it
"""
