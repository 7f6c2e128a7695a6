"""The dashboard's addresses, one module an area."""
