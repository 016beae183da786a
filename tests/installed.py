"""Runs the README's example on an installed copy. It needs no test tools."""

import re
from pathlib import Path

import fsic_fast

root, package = Path(__file__).resolve().parents[1], Path(fsic_fast.__file__).parent
assert package.parent != root, "this is the checkout, and not an installed copy"
assert (package / "py.typed").exists()

example = {}
exec(re.search(r"```python\n(.*?)```", (root / "README.md").read_text("utf-8"), re.S)[1], example)
assert fsic_fast.independence_test(example["x"], example["y"]).columns == ("x[1]", "y")
fsic_fast.show_config()
