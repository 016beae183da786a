"""Runs both tests and a report on an installed copy. It needs no test tools, and no extra."""

from pathlib import Path

import numpy as np

import fsic_fast

if __name__ == "__main__":
    root, package = Path(__file__).resolve().parents[1], Path(fsic_fast.__file__).parent
    assert package.parent != root, "this is the checkout, and not an installed copy"
    assert (package / "py.typed").exists()

    rng = np.random.default_rng(0)
    x = rng.standard_normal((5000, 3))
    y = x[:, 1] * rng.standard_normal(5000)
    result = fsic_fast.independence_test(x, y, rng=0)
    assert (result.columns, result.kind) == (("x[1]", "y"), "a change of spread")
    assert fsic_fast.nfsic(x, y, rng=0).pvalue < 1e-6
    page = fsic_fast.report(np.column_stack([x, y]), target=3)
    page.save("page.html")
    assert page.summary[0].startswith("x[3] depends on x[1]")
    assert "<svg" in Path("page.html").read_text(encoding="utf-8")
    fsic_fast.show_config()
