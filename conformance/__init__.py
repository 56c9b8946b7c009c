"""Whether the engines agree: cases, strategies, comparison and reports."""
