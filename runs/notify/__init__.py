"""Telling the user: `outbox` writes what to say, `courier` decides when, and `channels` carries it."""
