"""Which run starts when, and which worker holds it."""
