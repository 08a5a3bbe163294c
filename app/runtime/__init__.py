"""The running gateway. It waits, and asks the domain what to do next. It knows only ports."""
