"""The dashboard: plain function views, one module a subject."""
