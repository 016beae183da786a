"""The general test. Its parts, in the order in which the rows pass them:

_bins        a column's ranks or labels, from a sample
_features    functions of the bins, the groups in which they are tested, and their weights
_adjustment  what `given` explains of each feature
_sums        the sums of the features' products over the rows
_rows        a model of the rows gives each cell its variance
_tail        the cells become one p-value
_findings    the effect size, the pattern and the regions

`_pipeline` joins them in plain NumPy with every option, and is the place to start reading. It takes
each side's features from `_side`, and the rows from a `_design`, in `_blocks`. `_calls` holds the
public calls, and `_results` holds what the user gets.
"""
