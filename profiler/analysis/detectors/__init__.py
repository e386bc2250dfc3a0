"""The rules that make findings, a module for each subject.

A detector is a function under `@detector` in any module here. It is given a `Case`, and yields
findings with the slices that they claim and with all of their words. `detection` runs them.
"""
