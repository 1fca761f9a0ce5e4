"""The data sets that ship with fdakacz; `fdakacz.load_dataset` reads them."""
