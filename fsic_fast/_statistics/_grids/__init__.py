"""NFSIC on product grids of features, at many scales, with no split.

Each side's features are built from that side alone, so re-pairing is an exact null.
A *basis* holds groups of nested, orthonormal features. A *cell* tests a prefix of one
group of x against a prefix of one group of y. A *family* is all the cells of two bases.
"""
