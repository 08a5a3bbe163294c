"""Email: threads, recipients, authentication, and telling machines from people."""
