"""Pure logic: no pixels are decoded here, and there is no I/O and no clock."""
