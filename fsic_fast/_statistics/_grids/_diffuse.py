"""Diffuse: weak dependence all over many columns. It is Nyström HSIC, as a single cell."""

from fsic_fast._statistics._grids._family import Design, Finding
from fsic_fast._statistics._grids._side import FEW_COLUMNS, Side

WEIGHT = 0.35


def diffuse(x: Side, y: Side) -> Design | None:
    if max(len(x.columns), len(y.columns)) <= FEW_COLUMNS:
        return None
    left, right = x.principal_gaussians.unwhitened(), y.principal_gaussians.unwhitened()
    finding = Finding("a weak link that is spread over many columns")
    return Design(
        (left, right),
        ({left.depth: 1}, {right.depth: 1}),
        WEIGHT,
        lambda cell: finding,
        is_vague=True,
    )
