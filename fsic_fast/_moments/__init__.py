"""Sums over rows of products of features. They add with ``+``, in any order."""
