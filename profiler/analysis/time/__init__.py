"""The ledger of a process's time, what it is made from, and the tables that are sums of it."""
