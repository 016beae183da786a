"""Runs the README's example on an installed copy. It needs no test tools."""

import re
from pathlib import Path

import fsic_fast

if __name__ == "__main__":
    root, package = Path(__file__).resolve().parents[1], Path(fsic_fast.__file__).parent
    assert package.parent != root, "this is the checkout, and not an installed copy"
    assert (package / "py.typed").exists()

    readme, names = (root / "README.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", readme, re.S)[1], names)
    assert fsic_fast.independence_test(names["x"], names["y"]).columns == ("x[1]", "y")
    fsic_fast.show_config()
