"""The dashboard's views. They are plain functions, and runs/urls.py routes to them."""
