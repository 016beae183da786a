"""`report`: the public calls on one table, as a page of HTML. Start at `_report.py`."""
