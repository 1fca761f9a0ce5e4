"""The statistics: pilots, kernels learnt from data, bands and tests."""
