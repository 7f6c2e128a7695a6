"""Notifications: `outbox` stores what to say, `sender` decides when, and `channels` sends it."""
