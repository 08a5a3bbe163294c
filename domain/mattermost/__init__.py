"""Mattermost: posts, mentions and thread roots."""
