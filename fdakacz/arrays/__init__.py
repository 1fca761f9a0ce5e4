"""Row chunks from any source, and the few operations that the array API lacks."""
