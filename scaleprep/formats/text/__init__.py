"""Tables stored as text: bytes to rows, rows to cells, and kinds settled over all of them."""
