"""Django's PostgreSQL backend, made to keep the promises of SQLite that the rest of the code relies on."""
