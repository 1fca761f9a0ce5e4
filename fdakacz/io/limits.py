"""How large a file may be, for the formats that are read into memory."""

# Ten times the largest tables we expect (200 MB), and within reach of a machine with 16 GB.
MAX_BYTES = 2 * 10**9
MAX_CELLS = 250 * 10**6
MAX_COLUMNS = 500_000
MAX_SHEET_CELLS = 25 * 10**6  # a workbook's cell takes about ten times the memory of a float

ON_DISK = "save the curves as netCDF, Zarr or .npy, which are read in chunks"


def require_within(count: int, limit: int, what: str, remedy: str = ON_DISK) -> None:
    """Raise ValueError if `count` of `what` is past the limit."""
    if count > limit:
        raise ValueError(f"{count:,} {what} are past the limit of {limit:,}; {remedy}")
