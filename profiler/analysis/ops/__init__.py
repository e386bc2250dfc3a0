"""The ops that were built: their data flow, their graph, and their totals."""
