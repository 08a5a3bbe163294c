"""A second world: a mailbox under review, and conversations that people take over."""
