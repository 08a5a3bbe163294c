"""The past, for operators: records, the checks that a message met, replay and erasure."""
