"""Delimited text, workbooks and Parquet files become `Curves`.

A source (`text`, `workbook`, `parquet`) offers its first rows as text and the rest in blocks.
`header` and `layout` make a plan for its `columns` from the first rows, `cells` applies it to each
block, and `reading` assembles the curves.
"""

from eigencurves.inputs.files.options import ReadOptions
from eigencurves.inputs.files.reading import Reading, read_batches, read_curves, read_file

__all__ = ["ReadOptions", "Reading", "read_batches", "read_curves", "read_file"]
