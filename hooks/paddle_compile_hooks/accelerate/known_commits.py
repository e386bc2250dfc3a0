"""The source commits whose C++ is as the fixes assume. docs/fixes.md tells how to add one.

On any other, even a probe could crash the process, so the fixes are not so much as tried.
"""

COMMITS = {
    "2.6.0": "e032331bf78b0f9b51806c6761254c8b977f02b4",
    "2.6.1": "fbf852dd832bc0e63ae31cd4aa37defd829e4c03",
    "2.6.2": "8ce0de584c570589117e403322f3d1a0de6554e5",
    "3.0.0": "6ed5dd3833c32c3b21e14b1fb1a71f5a535a0fcc",
    "3.1.0": "cdcd76a93d1dfe767dde768198e1d7c7488b93f6",
    "3.1.1": "0cd8342db88f96ef57398e888b050b5077ae6e73",
    "3.2.0": "e22e2f9af7eeced7e3c9582ddb69a617887d3eb9",
    "3.2.1": "659ebc95069b4a5f34cf8102f0d0474fad5696c0",
    "3.2.2": "d90d3ad913b1f13a258af5e8c035e389282ccbac",
    "3.3.0": "cbf3469113cd76b7d5f4cba7b8d7d5f55d9e9911",
    "3.3.1": "7688495538f4d6c1893f084dd238a402e8f68ab6",
}
